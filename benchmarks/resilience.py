"""Kills at random moments, and a full disk: each command's rerun must end as an unbroken run does.

    python benchmarks/resilience.py [KILLS [SMALL_DISK]]

SMALL_DISK is an empty folder on a small file system of its own, such as a tmpfs of 200 MB; it gets filled. Without it,
a limit on file sizes stands in for the full disk.
"""

import json
import resource
import shutil
import sqlite3
import subprocess
import sys
import time
from contextlib import closing, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from common import AFFORDANT, print_table
from PIL import Image
from tabletop.recordings import Recording

from affordant.io.annotations.clicks import Click, write_clicks
from affordant.io.sample import coffee


def calls(root: Path, photos: int = 40, clips: int = 3) -> dict[str, list]:
    """Each command's arguments, less `--out`."""
    (root / "photos").mkdir()
    for index in range(photos):
        Image.fromarray(coffee()[:, index:]).save(photo := root / "photos" / f"{index}.jpg")
        if index < photos / 4:
            write_clicks(photo, (600 - index, 400), [Click("stir", 360 - index, 275)])
    for subject in range(clips):
        Recording(subject, "ball", "lift").write(root / "clips", 0)
    small = [word for each in ("size=112", "epochs=30", "scenes_per_photo=8") for word in ("--set", each)]
    return {
        "ground": ["ground", root / "photos", "--model", "fast", "--coco", "--parquet"],
        "prepare": ["prepare", root / "clips"],
        "teach": ["teach", root / "photos", "--model", "fast"],
        "train": ["train", root / "photos", *small],
    }


def contents(folder: Path) -> dict[str, object]:
    """Every file, hidden ones too, without the times that some formats hold."""
    found = {}
    for path in filter(Path.is_file, folder.rglob("*")):
        content = path.read_bytes()
        if path.suffix == ".npz":
            content = [array.tobytes() for array in np.load(path).values()]
        elif path.suffix == ".sqlite":
            with closing(sqlite3.connect(path)) as database:
                rows = database.execute("SELECT entry FROM results ORDER BY stem")
                content = [json.loads(entry) | {"outputs": None} for (entry,) in rows]
        found[str(path.relative_to(folder))] = content
    return found


def run(call: list, out: Path, seconds: float | None = None, **options) -> subprocess.CompletedProcess | None:
    """None if it was killed."""
    with suppress(subprocess.TimeoutExpired):
        return subprocess.run(
            [*AFFORDANT, *call, "--out", out], capture_output=True, text=True, timeout=seconds, **options
        )
    return None


def finish(call: list, out: Path, expected: dict) -> None:
    done = run(call, out)
    assert done.returncode == 0 or "already holds a model" in done.stderr, done.stderr  # killed on its way out
    found = contents(out)
    assert found == expected, [name for name in found | expected if found.get(name) != expected.get(name)]
    shutil.rmtree(out)


def survive(call: list, root: Path, kills: int, disk: Path | None = None) -> None:
    started = time.perf_counter()
    run(call, root / "whole").check_returncode()
    took, expected = time.perf_counter() - started, contents(root / "whole")
    shutil.rmtree(root / "whole")
    random, out = np.random.default_rng(0), root / "out"
    while kills:
        if run(call, out, took * random.uniform(0.3, 1)) is None:
            kills -= 1
            for path in out.rglob("[!.]*.[jp][pn]g"):
                Image.open(path).load()
        else:
            finish(call, out, expected)
    finish(call, out, expected)

    if disk:
        out, filler = disk / "out", disk / "filler"
        filler.write_bytes(bytes(shutil.disk_usage(disk).free - 300_000))
        full = run(call, out)
        filler.unlink()
    else:
        full = run(call, out, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (40_000, 40_000)))
    assert (full.returncode, "Traceback" in full.stderr) == (1, False), full.stderr
    finish(call, out, expected)


if __name__ == "__main__":
    count, small_disk = int((sys.argv[1:] or [20])[0]), Path(sys.argv[2]) if sys.argv[2:] else None
    with TemporaryDirectory() as scratch:
        rows = []
        for name, arguments in calls(Path(scratch)).items():
            survive(arguments, Path(scratch), count, small_disk)
            rows.append((f"`{name}`", count, "same files as an unbroken run"))
    print_table(("command", "kills, then a full disk", "after the rerun"), rows)
