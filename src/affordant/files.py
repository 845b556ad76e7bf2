"""Atomic writes, and folder listings without the litter."""

import hashlib
import os
import re
import secrets
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from io import BytesIO, TextIOWrapper
from itertools import chain, islice
from pathlib import Path
from tempfile import gettempdir
from typing import BinaryIO
from urllib.parse import quote

import msgspec
from platformdirs import user_cache_path

from affordant.errors import InputError, OutputError

MAX_FILE_BYTES = 2**30
SCRATCH = "the folder for temporary files (TMPDIR)"
_LITTER = {"__macosx", ".ds_store", "thumbs.db", "desktop.ini", "@eadir", "$recycle.bin"}
_TEMPORARY = re.compile(r"(\.[0-9a-f]{16})\.(lock|part(\..*)?)")


def cache_folder() -> Path:
    return Path(os.environ.get("AFFORDANT_CACHE") or user_cache_path("affordant", appauthor=False))


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a temporary path that replaces `path` only if the block ends well."""
    with writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        with _temporary(path.parent, path.suffix) as temporary:
            yield temporary
            temporary.replace(path)


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """A private folder that goes when the block ends, or after a kill, when one is next made."""
    with writing(SCRATCH), _temporary(Path(gettempdir())) as folder:
        folder.mkdir(0o700)
        yield folder


@contextmanager
def writing(path: Path | str) -> Iterator[None]:
    """Name `path` and the cause, if the system refuses what the block does."""
    try:
        yield
    except OSError as error:
        cause = error.strerror or f"{error}; the disk may be full"  # NumPy's short write has no errno
        raise OutputError(f"{path}: can't be written: {cause}") from error


@contextmanager
def _temporary(folder: Path, suffix: str = "") -> Iterator[Path]:
    """A lock says that it is in use. That is on a file of its own, since on SMB a lock keeps writers out."""
    _sweep_once(folder)
    key = secrets.token_hex(8)
    temporary, lock = folder / f".{key}.part{suffix}", folder / f".{key}.lock"
    try:
        with lock.open("xb") as file:
            with suppress(OSError):  # a file system without locks is never swept
                _lock(file)
            yield temporary
    finally:
        _remove(temporary)
        _remove(lock)


def sweep(folder: Path) -> None:
    """Delete the temporary files that killed runs left, and none of a running job's."""
    with suppress(OSError), os.scandir(folder) as entries:
        for found in [found for entry in entries if (found := _TEMPORARY.fullmatch(entry.name))]:
            lock = folder / f"{found[1]}.lock"
            with suppress(OSError):
                with suppress(FileNotFoundError), lock.open("r+b") as file:
                    _lock(file)
                lock.unlink(missing_ok=True)
                _remove(folder / found[0])


_sweep_once = lru_cache(1024)(sweep)  # a folder may hold millions of files


def _lock(file: BinaryIO) -> None:
    """Until it is closed or the process dies. Raises `OSError` if another has it."""
    if sys.platform != "win32":  # where an open file can't be deleted, which does as well
        import fcntl

        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)


def _remove(path: Path) -> None:
    with suppress(OSError):
        if path.is_dir():
            shutil.rmtree(path)
        else:
            path.unlink()


def write_bytes(path: Path, content: bytes) -> None:
    with atomic(path) as temporary:
        temporary.write_bytes(content)


def write_json(path: Path, document: object) -> None:
    write_bytes(path, as_json(document))


def as_json(document: object) -> bytes:
    return msgspec.json.format(msgspec.json.encode(document)) + b"\n"


def read_bytes(path: Path, limit: int = MAX_FILE_BYTES) -> bytes:
    try:
        if path.stat().st_size > limit:
            raise InputError(f"{path}: the file is larger than the limit of {limit >> 20} MB")
        with open(path, "rb", opener=_open_at_once) as file:
            if path.is_file():
                return file.read()
            if not (content := file.read(limit)):  # a pipe or device states no size
                raise InputError(f"{path}: a pipe or a device, and nothing writes to it")
            return content
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error


def _open_at_once(path: str, flags: int) -> int:
    """Opening a named pipe would wait for a writer, perhaps for ever."""
    if not hasattr(os, "O_NONBLOCK"):  # Windows, which has no such files
        return os.open(path, flags)
    descriptor = os.open(path, flags | os.O_NONBLOCK)
    os.set_blocking(descriptor, True)
    return descriptor


def read_text(path: Path, limit: int = MAX_FILE_BYTES) -> str:
    try:
        return TextIOWrapper(BytesIO(read_bytes(path, limit)), encoding="utf-8-sig").read()
    except UnicodeDecodeError as error:
        raise InputError(f"{path}: not UTF-8 text; save it as UTF-8") from error


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def natural_key(name: str) -> list[str | int]:
    """Sort key that puts 2 before 10."""
    return [int(part) if index % 2 else part for index, part in enumerate(re.split(r"(\d+)", name))]


def is_litter(path: Path) -> bool:
    return path.name.startswith("._") or path.name.lower() in _LITTER


def children(folder: Path) -> list[Path]:
    """A folder's entries in natural order, without hidden files and what file managers leave behind."""
    return [folder / name for name in sorted(_names(folder), key=natural_key)]


def _names(folder: Path) -> Iterator[str]:
    try:
        with os.scandir(folder) as entries:
            yield from (e.name for e in entries if not e.name.startswith(".") and e.name.lower() not in _LITTER)
    except OSError as error:
        raise InputError(f"{folder}: {error.strerror}") from error


def subfolders(folder: Path) -> list[Path]:
    return [child for child in children(folder) if child.is_dir()]


def find_child(folder: Path, *names: str) -> Path | None:
    """The entry with the first of these names that exists, in any letter case."""
    entries = {child.name.lower(): child for child in children(folder)}
    return next((entries[name.lower()] for name in names if name.lower() in entries), None)


def walk(folder: Path) -> Iterator[Path]:
    """Every file below `folder`, in natural order. Links are followed, but never round in a circle."""
    for found in walk_lazily(folder, sort_up_to=None):
        if isinstance(found, InputError):
            raise found
        yield found


def walk_lazily(
    folder: Path, sort_up_to: int | None = 50_000, _above: tuple[Path, ...] = ()
) -> Iterator[Path | InputError]:
    """`walk` in flat memory: a huge folder comes in the disk's order. One that can't be listed gives its error."""
    if (real := folder.resolve()) in _above:
        return
    try:
        names = _names(folder)
        for name in chain(sorted(islice(names, sort_up_to), key=natural_key), names):
            if os.path.isdir(child := folder / name):  # noqa: PTH112 (Path.is_dir raises on an entry that may not be looked at)
                yield from walk_lazily(child, sort_up_to, (*_above, real))
            else:
                yield child
    except InputError as error:
        yield error


def file_safe(name: str) -> str:
    """A label as part of a file name. Different labels stay different."""
    escaped = re.sub(r"[^\w-]", lambda match: quote(match[0], safe="").replace(".", "%2E"), name)
    if len(escaped.encode()) <= 100:
        return escaped
    return f"{escaped[:20]}~{hashlib.sha256(name.encode()).hexdigest()[:10]}"


def stamp(path: Path) -> tuple[int, int] | None:
    """What tells that a file has changed, without reading it. None if it is gone."""
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_size, status.st_mtime_ns
