"""A run's output folder: what may be overwritten, and where the checkpoint and caches live meanwhile."""

import hashlib
import shutil
from collections.abc import Iterable
from pathlib import Path

import msgspec

from affordant.files import sha256
from affordant.runtime.folder import check_free

_WORK = "unfinished-run"


class Workspace:
    def __init__(self, out: Path, cache: Path | None, overwrite: bool) -> None:
        check_free(out, overwrite, _WORK)
        self.folder = out / _WORK
        self.checkpoint = self.folder / "checkpoint.safetensors"
        self.features = cache or self.folder / "features"
        self.overwrite = overwrite

    def clean_up(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)


def fingerprint(description: object, files: Iterable[Path]) -> str:
    """Changes with any setting, label or file content."""
    digest = hashlib.sha256(msgspec.json.encode(description, order="deterministic", enc_hook=lambda path: path.name))
    for path in files:
        digest.update(sha256(path).encode())
    return digest.hexdigest()
