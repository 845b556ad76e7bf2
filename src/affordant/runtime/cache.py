"""Files that are built once and kept in the user's cache folder."""

import logging
import zlib
from collections.abc import Callable
from contextlib import suppress

from affordant.errors import OutputError
from affordant.files import cache_folder, write_bytes

log = logging.getLogger(__name__)


def cached(name: str, build: Callable[[], bytes]) -> bytes:
    """`name` must follow from all that `build` depends on. A checksum goes first, so a damaged file is built again."""
    path = cache_folder() / name
    with suppress(OSError), path.open("rb") as file:
        checksum, content = file.read(4), file.read()
        if content and checksum == _checksum(content):
            return content
    content = build()
    try:
        write_bytes(path, _checksum(content) + content)
    except OutputError as error:
        log.warning("%s. Each start will be slower until AFFORDANT_CACHE names a folder that can be.", error)
    return content


def _checksum(content: bytes) -> bytes:
    return zlib.crc32(content).to_bytes(4)
