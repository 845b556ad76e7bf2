"""`results.sqlite`: each photo's result, and what it was made from. A rerun does what this can't vouch for."""

import sqlite3
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from json import dumps, loads
from pathlib import Path
from typing import Any

from affordant.errors import OutputError
from affordant.files import stamp
from affordant.structures.records import Record

FORMAT_VERSION = 1
FILE = "results.sqlite"
_APPLICATION = int.from_bytes(b"affo")
_COMMIT_SECONDS = 1.0  # the most work that a kill can cost


@dataclass(frozen=True)
class Entry:
    stem: str  # of its output files, and its key
    settings: str  # a digest of the model and the options
    records: list[Record]
    size: list[int]
    depth_unit: float | None
    masks: list[Any] = field(default_factory=list)  # each region's, on the map's cells
    inputs: dict[str, Any] = field(default_factory=dict)  # stamps by full path, taken before reading
    outputs: dict[str, Any] = field(default_factory=dict)  # stamps by name

    def inputs_are_unchanged(self) -> bool:
        return all(stamp(Path(path)) == tuple(was) for path, was in self.inputs.items())

    def outputs_are_whole(self, out: Path) -> bool:
        return all(stamp(out / name) == tuple(was) for name, was in self.outputs.items())


class Ledger:
    def __init__(self, out: Path) -> None:
        self._path, self._due = out / FILE, time.monotonic() + _COMMIT_SECONDS
        self._waiting: dict[str, Entry | None] = {}
        with self._failing():
            out.mkdir(parents=True, exist_ok=True)
            self._database = sqlite3.connect(self._path, timeout=600)
            with self._database:
                self._database.execute("BEGIN IMMEDIATE")  # two runs may share the folder
                if not self._database.execute("SELECT count(*) FROM sqlite_master").fetchone()[0]:
                    self._database.execute("CREATE TABLE results (stem TEXT PRIMARY KEY, settings TEXT, entry TEXT)")
                    self._database.execute("CREATE TABLE tables (name TEXT PRIMARY KEY)")
                    self._database.execute(f"PRAGMA application_id = {_APPLICATION}")
                    self._database.execute(f"PRAGMA user_version = {FORMAT_VERSION}")
            if self._database.execute("PRAGMA application_id").fetchone()[0] != _APPLICATION:
                raise OutputError(f"{self._path}: another program's database; choose another folder")
            if self._database.execute("PRAGMA user_version").fetchone()[0] > FORMAT_VERSION:
                raise OutputError(f"{self._path}: written by a newer release; upgrade affordant")

    def want_tables(self, asked: dict[str, bool]) -> set[str]:
        """The tables to write: those asked for now, and those that any earlier run was asked for."""
        with self._failing(), self._database:
            ours = {name for (name,) in self._database.execute("SELECT name FROM tables")} & asked.keys()
            for name in (name for name, is_asked in asked.items() if is_asked and name not in ours):
                if self._path.with_name(name).exists():
                    raise OutputError(f"{self._path.with_name(name)}: not written by affordant; choose another folder")
                self._database.execute("INSERT INTO tables VALUES (?)", (name,))
                ours.add(name)
        return ours

    def get(self, stem: str) -> Entry | None:
        with self._failing():
            row = self._database.execute("SELECT entry FROM results WHERE stem = ?", (stem,)).fetchone()
        return self._waiting.get(stem, row and Entry(**loads(row[0])))

    def put(self, stem: str, entry: Entry | None) -> None:
        """None forgets the photo."""
        self._waiting[stem] = entry
        if time.monotonic() > self._due:
            self.commit()

    def commit(self) -> None:
        waiting, self._waiting, self._due = self._waiting, {}, time.monotonic() + _COMMIT_SECONDS
        with self._failing(), self._database:
            for stem, entry in waiting.items():
                if entry:
                    row = stem, entry.settings, dumps(vars(entry))
                    self._database.execute("INSERT OR REPLACE INTO results VALUES (?, ?, ?)", row)
                else:
                    self._database.execute("DELETE FROM results WHERE stem = ?", (stem,))

    def current(self, settings: str) -> Iterator[Entry]:
        """The results of these settings whose photos are still as they were."""
        with self._failing():
            for (text,) in self._database.execute(
                "SELECT entry FROM results WHERE settings = ? ORDER BY stem", (settings,)
            ):
                if (entry := Entry(**loads(text))).inputs_are_unchanged():
                    yield entry

    def close(self) -> None:
        try:
            self.commit()
        finally:
            self._database.close()

    @contextmanager
    def _failing(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OSError) as error:
            raise OutputError(f"{self._path}: can't be used: {error}") from error
