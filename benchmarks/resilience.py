"""Kills, Ctrl-C and a full disk: nothing may be left half-written, and a rerun must end as an unbroken run does.

    python benchmarks/resilience.py [--stops 3] [--disk FOLDER] [--memory] [COMMAND ...]

FOLDER is empty, and on a small file system of its own, such as a tmpfs of 200 MB; it gets filled. Without it, a limit
on file sizes stands in for the full disk. --memory compares each command's peak with that on ten times the frames.
"""

import argparse
import json
import lzma
import operator
import os
import re
import resource
import shutil
import signal
import sqlite3
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, nullcontext, suppress
from dataclasses import dataclass
from functools import partial
from itertools import cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile

import av
import numpy as np
import psutil
from common import AFFORDANT, DATA, measure_command, print_table
from footage import write_bag, write_video
from PIL import Image

from affordant import Camera

OUT = "{out}"  # in a command's arguments, stands for its folder
STOPS = ("kill at a write", "Ctrl-C", "kill")
_FULL = re.compile("error: /.*(No space left|File too large|disk (is|may be) full|disk I/O error)")
# Chance alone would seldom fall between two files that belong together.
_COUNTING_WRITES = """
import itertools, os, sys
last, count = int(os.environ["LAST_WRITE"]), itertools.count(1)
def on_event(event, arguments):
    if event == "os.rename" and str(arguments[1]).startswith(os.environ["OUT"]):
        print("wrote", file=sys.stderr)
        if next(count) == last:
            os.kill(os.getpid(), 9)
sys.addaudithook(on_event)
if __name__ == "__main__":
    from affordant.cli import main
    main()
"""


def real_calls(root: Path, frames: int = 24) -> dict[str, list]:
    """Each command's arguments. The RGB-D clip goes to and fro, for as many frames as are wanted."""
    clip, opening = DATA / "rgbd/realsense-clip", DATA / "demonstrations/video/table/task5-1.mp4"
    colours, depths = ({int(path.stem): path for path in (clip / each).iterdir()} for each in ("color", "depth"))
    order = list(islice(cycle([*range(24), *range(22, 0, -1)]), frames))
    for name, paths in (("color", colours), ("depth", depths)):
        (root / name).mkdir(parents=True)
        for number, index in enumerate(order):
            shutil.copy(paths[index], root / name / f"{number}{paths[index].suffix}")

    def pixels(paths: dict[int, Path]):
        return (np.asarray(Image.open(paths[index])) for index in order)

    camera = clip / "camera.json"
    bag = write_bag(root / "clip.mcap", zip(pixels(colours), pixels(depths), strict=True), Camera.load(camera))
    video, depth = write_video(root / "clip.mp4", pixels(colours)), ["--depth", root / "depth", "--camera", camera]
    sources = {"folder": [root / "color", *depth], "video": [video, *depth], "bag": [bag]}
    cup = ["--object", "cup", "--model", "fast", "--json", "--out", OUT]
    calls = {f"{verb} {kind}": [verb, *given, *cup] for verb in ("ground", "grasp") for kind, given in sources.items()}
    calls["ground folder"] += ["--coco", "--parquet"]
    small = [word for each in ("size=112", "epochs=3", "scenes_per_photo=2") for word in ("--set", each)]
    return calls | {
        "teach video": ["teach", opening, "--action", "open", "--model", "fast", "--out", OUT],
        "recognize": ["recognize", opening, "--json"],
        "label": ["label", root / "color", "--model", "fast", "--out", f"{OUT}/labels.jsonl.xz"],
        "prepare": ["prepare", DATA / "demonstrations/rgbd/open-bottle", "--out", OUT],
        "train": ["train", marked_photos(root / "marked", 10), *small, "--out", OUT],
    }


def marked_photos(folder: Path, count: int) -> Path:
    from affordant.io.annotations.clicks import Click, write_clicks
    from affordant.io.sample import coffee

    folder.mkdir()
    for index in range(count):
        Image.fromarray(coffee()[:, index:]).save(photo := folder / f"{index}.jpg")
        write_clicks(photo, (600 - index, 400), [Click("stir", 360 - index, 275)])
    return folder


def read_whole(path: Path) -> object:
    """A file's content, without the times that some formats hold. Raises if it is cut short."""
    content = path.read_bytes()
    if path.suffix == ".npz":
        return [array.tobytes() for array in np.load(path).values()]
    if path.suffix == ".sqlite":
        with closing(sqlite3.connect(path)) as database, suppress(sqlite3.OperationalError):  # it has no table yet
            rows = database.execute("SELECT entry FROM results ORDER BY stem")
            return [json.loads(entry) | {"outputs": None} for (entry,) in rows]
    elif path.suffix in (".jpg", ".png"):
        Image.open(path).load()
    elif path.suffix == ".mp4":
        with av.open(str(path)) as video:
            assert sum(1 for _ in video.decode()) == video.streams[0].frames
    elif path.suffix in (".json", ".xz"):
        (json.loads if path.suffix == ".json" else lzma.decompress)(content)
    return content


def contents(folder: Path, pattern: str = "*") -> dict[str, object]:
    return {str(path.relative_to(folder)): read_whole(path) for path in folder.rglob(pattern) if path.is_file()}


@dataclass
class Ended:
    code: int
    out: str
    err: str
    cpu: float


def run(call: list, out: Path, *, stop=None, is_due=None, last_write: int = 0, stdout=None, limit=None) -> Ended:
    """Sends the signal `stop` once `is_due(seconds of CPU time)`, which a busy machine doesn't stretch."""

    def set_up() -> None:
        signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's background job ignores it
        if limit:
            resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit))

    words = [sys.executable, "-c", _COUNTING_WRITES, *(str(word).replace(OUT, str(out)) for word in call)]
    env, cpu = os.environ | {"LAST_WRITE": str(last_write), "OUT": str(out), "PYTHONUNBUFFERED": ""}, 0.0
    with TemporaryFile("w+") as lines, TemporaryFile("w+") as log:
        results = stdout or (subprocess.DEVNULL if limit else lines)
        with psutil.Popen(words, stdout=results, stderr=log, env=env, preexec_fn=set_up, process_group=0) as process:
            while process.poll() is None:
                cpu = sum(process.cpu_times()[:2])
                if stop and is_due(cpu):
                    os.killpg(process.pid, stop)  # as a terminal does
                    break
                time.sleep(0.02)
        lines.seek(0), log.seek(0)
        return Ended(process.returncode, lines.read(), log.read(), cpu)


@contextmanager
def filled(disk: Path, room: int) -> Iterator[None]:
    with TemporaryFile(dir=disk) as filler:
        os.posix_fallocate(filler.fileno(), 0, shutil.disk_usage(disk).free - room // 4096 * 4096)
        yield


def survive(call: list, root: Path, stops: int, disk: Path | None = None) -> int:
    """Fills the disk, then stops the command so many times, and lets it finish. Gives how many files it makes."""
    random, out = np.random.default_rng(0), (disk or root) / "out"
    whole = run(call, out)
    assert whole.code == 0, whole.err
    expected, writes = contents(out), whole.err.count("wrote\n")

    def check_left(ended: Ended) -> None:
        assert "Traceback" not in ended.err, ended.err
        assert "--json" not in call or (whole.out.startswith(ended.out) and ended.out[-1:] in "\n"), ended.out[-99:]
        for name, content in contents(out, "[!.]*").items():
            is_unfinished = ".partial." in name or name.endswith((".sqlite", "-journal", ".xz"))
            assert is_unfinished or call[0] in ("prepare", "train") or content == expected[name], name

    if expected:
        room = max(path.stat().st_size for path in out.rglob("*") if path.is_file()) // 2
        shutil.rmtree(out)
        with filled(disk, room) if disk else nullcontext():
            check_left(full := run(call, out, limit=None if disk else room))
        assert (full.code, bool(_FULL.search(full.err))) == (1, True), full.err
    for kind in islice(cycle(STOPS if writes else STOPS[1:]), stops):
        while True:
            if kind == "kill at a write":
                ended = run(call, out, last_write=random.integers(writes) + 1)
            else:
                stop = signal.SIGINT if kind == "Ctrl-C" else signal.SIGKILL
                ended = run(call, out, stop=stop, is_due=partial(operator.le, whole.cpu * random.uniform(0.3, 1)))
            if ended.code in (130, -signal.SIGINT, -signal.SIGKILL):
                break
            assert ended.code == 0 or "already holds a model" in ended.err, ended.err
            assert contents(out) == expected  # what the earlier ones had done let it finish first
            shutil.rmtree(out, ignore_errors=True)
        check_left(ended)
    again, found = run(call, out), contents(out)
    assert again.code == 0 or "already holds a model" in again.err, again.err  # it was killed on its way out
    assert found == expected, [name for name in found | expected if found.get(name) != expected.get(name)]
    assert again.out == whole.out or "--json" not in call
    shutil.rmtree(out, ignore_errors=True)
    return len(expected)


def survive_full_stdout(call: list, root: Path) -> None:
    with Path("/dev/full").open("w") as device:
        full = run(call, root / "out", stdout=device)
    assert (full.code, "No space left" in full.err, "Traceback" in full.err) == (1, True, False), full.err
    shutil.rmtree(root / "out", ignore_errors=True)


def peak_memory(call: list, root: Path) -> str:
    peak = measure_command(*AFFORDANT, *(str(word).replace(OUT, str(root / "out")) for word in call), runs=1)[1]
    shutil.rmtree(root / "out")
    return f"{peak:.0f} MB"


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("commands", nargs="*")
    parser.add_argument("--stops", type=int, default=3)
    parser.add_argument("--disk", type=Path)
    parser.add_argument("--memory", action="store_true")
    options, rows = parser.parse_args(), []
    with TemporaryDirectory() as scratch:
        calls = real_calls(root := Path(scratch))
        if options.memory:
            longer, peak = real_calls(root / "longer", 240), partial(peak_memory, root=root)
            names = options.commands or [name for name in calls if name.startswith(("ground", "grasp", "label"))]
            return print_table(
                ("", "24 frames", "240"), ((name, peak(calls[name]), peak(longer[name])) for name in names)
            )
        for name in options.commands or calls:
            rows.append((name, options.stops, survive(calls[name], root, options.stops, options.disk)))
            if "--json" in calls[name]:
                survive_full_stdout(calls[name], root)
    return print_table(("", "stops, after a full disk", "files, each the same as an unbroken run's"), rows)


if __name__ == "__main__":
    main()
