"""Files that are built once and kept in the user's cache folder."""

import logging
import zlib
from collections.abc import Callable
from contextlib import suppress

import numpy as np

from affordant.errors import OutputError
from affordant.files import cache_folder, write_bytes

log = logging.getLogger(__name__)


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
