"""Files that are built once and kept in the user's cache folder."""

import hashlib
import logging
import zlib
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

import numpy as np

from affordant.errors import OutputError
from affordant.files import cache_folder, write_bytes
from affordant.runtime.backends import Runnable, open_backend
from affordant.runtime.compute import Compute

log = logging.getLogger(__name__)


def open_graph(
    kind: str, settings: object, sources: Iterable[Path], compute: Compute, build: Callable[[bool], bytes]
) -> tuple[str, Runnable]:
    """An encoder's name and graph, compiled once for each of its `settings` and the contents of its `sources`.

    `build` is told whether the ONNX graph must be portable, with standard operators alone.
    """
    backend = open_backend(compute)
    key = hashlib.sha256(ascii((settings, compute.arithmetic, backend.identity)).encode())
    for path in sources:
        key.update(path.read_bytes())
    name = f"{kind}-{key.hexdigest()[:24]}"
    compiled = cached(f"encoders/{name}", lambda: backend.compile(build(not backend.has_contrib_operators)))
    return name, backend.load(compiled, name)


def cached(name: str, build: Callable[[], bytes]) -> bytes | memoryview:
    """`name` must follow from all that `build` depends on. A checksum goes first, so a damaged file is built again."""
    path = cache_folder() / name
    with suppress(OSError), path.open("rb") as file:
        checksum, stored = file.read(4), np.fromfile(file, np.uint8).data  # NumPy's large pages fill far sooner
        if stored and checksum == _checksum(stored):
            return stored
    content = build()
    try:
        write_bytes(path, _checksum(content) + content)
    except OutputError as error:
        log.warning("%s. Each start will be slower until AFFORDANT_CACHE names a folder that can be.", error)
    return content


def _checksum(content: bytes | memoryview) -> bytes:
    return zlib.crc32(content).to_bytes(4)
