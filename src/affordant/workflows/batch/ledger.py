"""`results.sqlite`: each photo's result, and what it was made from. A rerun does what this can't vouch for."""

import sqlite3
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from json import dumps, loads
from pathlib import Path
from typing import NamedTuple

from affordant.errors import OutputError
from affordant.workflows.batch.entry import Entry

FORMAT_VERSION = 2  # 1 had one result a photo, no `origins`, no `drawn` or objects, and masks of 0 and 1
FILE = "results.sqlite"
_APPLICATION = int.from_bytes(b"affo")
_COMMIT_SECONDS = 1.0  # the most work that a kill can cost


class Origin(NamedTuple):
    """What a table was last written from."""

    settings: str
    actions: list[str]


class Ledger:
    def __init__(self, out: Path) -> None:
        self.out, self._path, self._due = out, out / FILE, time.monotonic() + _COMMIT_SECONDS
        self._waiting: dict[tuple[str, str], Entry] = {}
        with self._failing():
            out.mkdir(parents=True, exist_ok=True)
            self._database = sqlite3.connect(self._path, timeout=600)
            with self._database:
                self._database.execute("BEGIN IMMEDIATE")  # two runs may share the folder
                self._set_up()

    def _set_up(self) -> None:
        execute = self._database.execute
        if not execute("SELECT count(*) FROM sqlite_master").fetchone()[0]:
            execute("CREATE TABLE results (stem TEXT PRIMARY KEY, settings TEXT, entry TEXT)")
            execute("CREATE TABLE tables (name TEXT PRIMARY KEY)")
            execute(f"PRAGMA application_id = {_APPLICATION}")
        if execute("PRAGMA application_id").fetchone()[0] != _APPLICATION:
            raise OutputError(f"{self._path}: another program's database; choose another folder")
        if (found := execute("PRAGMA user_version").fetchone()[0]) > FORMAT_VERSION:
            raise OutputError(f"{self._path}: written by a newer release; upgrade affordant")
        if found < FORMAT_VERSION:
            execute("ALTER TABLE results RENAME TO earlier")
            execute("CREATE TABLE results (stem TEXT, settings TEXT, entry TEXT, PRIMARY KEY (settings, stem))")
            execute("INSERT INTO results SELECT * FROM earlier")
            execute("DROP TABLE earlier")
            execute("CREATE TABLE origins (name TEXT PRIMARY KEY, settings TEXT, actions TEXT)")
            execute(f"PRAGMA user_version = {FORMAT_VERSION}")

    def claim_tables(self, names: Iterable[str]) -> None:
        with self._failing(), self._database:
            for name in sorted(set(names) - self.tables().keys()):
                if (self.out / name).exists():
                    raise OutputError(f"{self.out / name}: not written by affordant; choose another folder")
                self._database.execute("INSERT INTO tables VALUES (?)", (name,))

    def tables(self) -> dict[str, Origin | None]:
        """Those that any run was asked for."""
        with self._failing():
            rows = self._database.execute("SELECT name, settings, actions FROM tables LEFT JOIN origins USING (name)")
            return {name: settings and Origin(settings, loads(actions)) for name, settings, actions in rows}

    def note_table(self, name: str, origin: Origin) -> None:
        with self._failing(), self._database:
            row = name, origin.settings, dumps(origin.actions)
            self._database.execute("INSERT OR REPLACE INTO origins VALUES (?, ?, ?)", row)

    def get(self, stem: str, settings: str) -> Entry | None:
        with self._failing():
            query = "SELECT entry FROM results WHERE stem = ? AND settings = ?"
            row = self._database.execute(query, (stem, settings)).fetchone()
        return self._waiting.get((stem, settings)) or (row and _entry(*row))

    def put(self, entry: Entry) -> None:
        self._waiting[entry.stem, entry.settings] = entry
        if time.monotonic() > self._due:
            self.commit()

    def commit(self) -> None:
        waiting, self._waiting, self._due = self._waiting, {}, time.monotonic() + _COMMIT_SECONDS
        rows = ((*key, dumps(vars(entry))) for key, entry in waiting.items())
        with self._failing(), self._database:
            self._database.executemany("INSERT OR REPLACE INTO results VALUES (?, ?, ?)", rows)

    def entries(self, settings: str) -> Iterator[Entry]:
        with self._failing():
            query = "SELECT entry FROM results WHERE settings = ? ORDER BY stem"
            for row in self._database.execute(query, (settings,)):
                yield _entry(*row)

    def all_settings(self) -> set[str]:
        with self._failing():
            return {each for (each,) in self._database.execute("SELECT DISTINCT settings FROM results")}

    def covers(self, settings: str, others: str) -> bool:
        """Whether each photo that has a result under `others` has one under `settings`."""
        stems = "SELECT stem FROM results WHERE settings = ?"
        query = f"{stems} AND stem NOT IN ({stems}) LIMIT 1"
        with self._failing():
            return not self._database.execute(query, (others, settings)).fetchone()

    def forget(self, stems: Iterable[str], settings: str) -> None:
        with self._failing(), self._database:
            keys = ((stem, settings) for stem in stems)
            self._database.executemany("DELETE FROM results WHERE stem = ? AND settings = ?", keys)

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


def _entry(text: str) -> Entry:
    stored = loads(text)
    if "image" not in stored:  # format 1
        actions = [record["action"] for record in stored["records"]]
        stored |= {"image": stored["records"][0]["image"], "actions": actions}
        stored.setdefault("drawn", actions if stored["outputs"] else [])
    return Entry(**stored)
