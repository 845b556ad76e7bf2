"""What a paper tells the `reproduce` command: which runs each table needs, and how to fill it in afterwards."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import ClassVar, TypeVar

import msgspec

from affordant.errors import InputError
from affordant.files import read_bytes
from affordant.progress import Track
from affordant.training.settings import AnySettings, choose_settings, setting_name

FORMAT_VERSION = 1  # of a run's `scores.json`
_Stored = TypeVar("_Stored")


@dataclass(frozen=True)
class Table:
    """
    Attributes:
        rows: Each has one cell for each entry of `header`.
        notes: What a reader must know to read it rightly.
        files: The reports and plots that were written with it.
    """

    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    notes: Sequence[str] = ()
    files: Sequence[Path] = ()


@dataclass(frozen=True)
class Run:
    """One training. Tables that name the same `result` share it."""

    name: str
    result: Path  # the file that `execute` writes last; while it exists, the run is not repeated
    check: Callable[[], object]  # raises whatever would stop `execute`, without training
    execute: Callable[[], object]  # resumes after a break

    def read(self, kind: type[_Stored]) -> _Stored:
        """A result that is JSON."""
        content = read_bytes(self.result)
        try:
            if msgspec.json.decode(content, type=_Header).format_version > FORMAT_VERSION:
                raise InputError(f"{self.result}: written by a newer release; upgrade affordant")
            return msgspec.json.decode(content, type=kind)
        except msgspec.DecodeError as error:
            raise InputError(f"{self.result}: damaged ({error}); delete it, and the run is repeated") from error


@dataclass(frozen=True)
class _Header:
    format_version: int


@dataclass(frozen=True)
class Plan:
    runs: Sequence[Run]
    tabulate: Callable[[], Iterable[Table]]  # called once every run has its result


@dataclass(frozen=True)
class Request:
    """The arguments of `reproduce`."""

    dataset: Path
    out: Path
    preset: str
    overrides: Mapping[str, object]
    methods: Sequence[str]  # empty for the paper's own choice
    seeds: int
    saliency: Path | None
    device: str | None
    track: Track
    known_settings: set[str] = field(default_factory=set)  # of the planned runs, to catch a misspelt override

    @property
    def folder(self) -> Path:
        """For this dataset's runs, reports and plots."""
        return self.out / f"{self.dataset.resolve().name}-{self.preset}"

    @property
    def features(self) -> Path:
        return self.out / "features"

    def preset_of(self, presets: Mapping[str, object]) -> str:
        """The one that a method trains with: `paper` stands in for `authors`, and its default for any other."""
        wanted = (self.preset, "paper") if self.preset == "authors" else (self.preset,)
        return next(name for name in (*wanted, *presets) if name in presets)

    def settings(self, presets: Mapping[str, AnySettings], **own: object) -> AnySettings:
        """A method's preset, with those of the user's overrides that it has, and then a row's `own` values."""
        preset = self.preset_of(presets)
        names = vars(presets[preset]).keys()
        self.known_settings.update(names)
        overrides = {setting_name(key): value for key, value in self.overrides.items() if setting_name(key) in names}
        return choose_settings(presets, preset, overrides | own)


class Paper:
    """A subclass has one method for each name in `tables`, which gives its `Plan` and trains nothing."""

    presets: ClassVar[tuple[str, ...]]
    tables: ClassVar[tuple[str, ...]]

    def __init__(self, request: Request) -> None:
        self.request = request

    def plan(self, table: str) -> Plan:
        return getattr(self, table)()
