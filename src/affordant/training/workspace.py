"""A run's output folder: what may be overwritten, and where the checkpoint and caches live meanwhile."""

import shutil
from pathlib import Path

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
