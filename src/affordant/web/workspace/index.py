"""`workspace.json`: what file names can't say. A workspace of format 1 has no such file, and percent-encodes names."""

import hashlib
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec

from affordant.errors import InputError, OutputError
from affordant.files import is_litter, read_text, write_json

FORMAT_VERSION = 2
_NAME_BYTES = 120
_DEVICE = re.compile(r"(con|prn|aux|nul|com\d|lpt\d) *(\.|$)", re.IGNORECASE)  # Windows keeps these names


class PhotoEntry(msgspec.Struct, omit_defaults=True):
    name: str
    origin: str = ""  # in words, for a frame of a video


class ModelEntry(msgspec.Struct, omit_defaults=True):
    name: str
    network: str  # its file's digest: a folder that something else has filled since is not ours
    base: str | None  # its folder in bases/; None if it started from a model that had been taught nothing
    earlier: "ModelEntry | None" = None  # of the model that it replaces, which a kill or a full disk may leave there


class _Header(msgspec.Struct):
    format_version: int


class Index(_Header):
    """Entries by the name of their file or folder."""

    photos: dict[str, PhotoEntry] = msgspec.field(default_factory=dict)
    models: dict[str, ModelEntry] = msgspec.field(default_factory=dict)


class IndexFile:
    def __init__(self, workspace: Path) -> None:
        self._path, self._lock = workspace / "workspace.json", threading.Lock()

    def read(self) -> Index:
        """Empty if it is damaged, since photos, marks and models work without it."""
        with suppress(InputError):
            return self._read()
        return Index(FORMAT_VERSION)

    def problems(self) -> list[str]:
        try:
            self._read()
        except InputError as error:
            return [f"{error}. Until it is mended, photos and models go by their files' names."]
        return []

    @contextmanager
    def editing(self) -> Iterator[Index]:
        """A damaged file is left for its owner to mend."""
        with self._lock:
            index = self.read()
            yield index
            if not self.problems():
                write_json(self._path, index)

    def _read(self) -> Index:
        if not self._path.exists():
            return Index(FORMAT_VERSION)
        text = read_text(self._path)
        try:
            if (found := msgspec.json.decode(text, type=_Header).format_version) > FORMAT_VERSION:
                raise OutputError(f"{self._path}: format version {found} is newer than this release; upgrade affordant")
            return msgspec.json.decode(text, type=Index)
        except (msgspec.DecodeError, RecursionError) as error:
            raise InputError(f"{self._path}: damaged: {error}") from error


def portable(name: str) -> str:
    """The name itself if every system allows it for a file; else the nearest that does, with a tag to keep it apart."""
    allowed = re.sub(r'[\x00-\x1f\x7f<>:"/\\|?*]', "_", name).encode(errors="replace")
    nearest = allowed[:_NAME_BYTES].decode(errors="ignore").strip(" .")
    if nearest == name and not (_DEVICE.match(name) or is_litter(Path(name))):
        return name
    return f"{nearest.replace('.', '_')}~{hashlib.sha256(ascii(name).encode()).hexdigest()[:6]}"
