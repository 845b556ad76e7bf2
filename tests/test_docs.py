"""Runs the examples of the README and the manual, each page in a folder that has the files that they name."""

import json
import os
import re
import shlex
import shutil
import subprocess
from contextlib import ExitStack
from functools import cache
from itertools import takewhile
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
from PIL import Image
from toys import save, write_toy_dataset

pytest.importorskip("torch")
pytest.importorskip("embreex")
from footage import write_bag, write_video
from tabletop.recordings import Recording

import affordant
from affordant.io import sample
from affordant.io.annotations.clicks import Click, write_clicks

ROOT = Path(__file__).parents[1]
DOCS = ROOT / "docs"
SMALL = ["--set", "size=112", "--set", "epochs=1"]  # the examples' own sizes would take minutes
ADDRESS = "http://127.0.0.1:8000/"


def examples(text):
    """Each block's kind, which is a file's name for one that is to be saved, and its code."""
    blocks = re.findall(r"(?:<!-- (not run|file): (.+) -->\n)?```(sh|python|csv)\n((?s:.*?))```", text)
    return [(name or kind, code) for note, name, kind, code in blocks if note != "not run" and (name or kind) != "csv"]


def lines(blocks):
    return {line for _, code in blocks for line in code.splitlines()}


def pages():
    """Today's, and each of release 0.1.0's that has a line which today's page has dropped or changed."""
    paths = {"README.md": ROOT / "README.md"} | {x.relative_to(DOCS).as_posix(): x for x in sorted(DOCS.rglob("*.md"))}
    today = {name: examples(path.read_text()) for name, path in paths.items()}
    yield from (pytest.param(blocks, id=name) for name, blocks in today.items() if blocks)
    for section in (ROOT / "tests/released/manual.txt").read_text().split("\n## ")[1:]:
        name, blocks = section.split()[0], examples(section)
        if not lines(blocks) <= lines(today.get(name, ())):
            yield pytest.param(blocks, id=f"0.1.0-{name}")


@pytest.fixture(scope="module")
def files(tmp_path_factory, coffee):
    root, depth = tmp_path_factory.mktemp("examples"), np.full((400, 600), 700, np.uint16)
    for name in ("mug", "photo", "shelf", "photos/a", "color/0", "examples/a", "more-examples/a"):
        path = save(Image.fromarray(coffee), root / f"{name}.jpg")
        if "examples" in name:
            write_clicks(path, (600, 400), [Click("stir", 360, 275)])
    for name, source in sample.TABLE_FILES.items():
        shutil.copy(source, root / name)
    (root / "boxes").mkdir()
    write_clicks(Path(shutil.copy(sample.TABLE, root / "boxes")), (640, 480), [Click("my driver", 160, 110)])
    for split, picture in (("train", sample.table()), ("test", sample.table()[:, :-1])):
        path = save(Image.fromarray(picture), root / "scenes" / split / "a.jpg")
        write_clicks(path, picture.shape[1::-1], [Click("cup", 423, 212, radius=51)])
    for name in ("depth.png", "depth/0.png"):
        save(Image.fromarray(depth), root / name)
    (root / "camera.json").write_text(json.dumps({"fx": 615, "fy": 615, "cx": 300, "cy": 200}))
    write_video(root / "clip.mp4", [coffee] * 5)
    write_bag(root / "recording.bag", [(coffee, depth)] * 2, affordant.Camera(615, 615, 300, 200, (600, 400)))
    for name in ("my-data", "more-data"):
        write_toy_dataset(root / name, train=3)
    shutil.copytree(root / "my-data", root / "unmarked-data", ignore=shutil.ignore_patterns("GT"))

    rows = ["depth,color,camera,object,affordance,subject,split"]
    for subject, split in ((0, "train"), (4, "train"), (1, "test")):
        for name in ("ball", "box"):
            clip = Recording(subject, name, "lift", seed=3).write(root / "takes", 0).relative_to(root)
            rows.append(f"{clip}/depth,{clip}/rgb,takes/camera.json,{name},,{subject},{split}")
    (root / "clips.csv").write_text("\n".join(rows))
    for name in ("new-clip", "demonstrations"):
        shutil.copy(root / "takes/camera.json", shutil.copytree(root / clip, root / name))
    return root


@pytest.fixture
def shell(cli, serve, tmp_path, monkeypatch):
    """Runs one line. The server starts when it is first called."""

    def run(line):
        variables = dict(word.split("=") for word in takewhile(lambda word: "=" in word, line))
        program, *words = line[len(variables) :]
        if program == "curl":
            assert json.loads(subprocess.check_output([program, *(each.replace(ADDRESS, address()) for each in words)]))
            return
        assert program == "affordant"
        if "PYTHONPATH" in variables:
            monkeypatch.syspath_prepend(Path(variables["PYTHONPATH"]).absolute())
        with mock.patch.dict(os.environ, variables):
            exit_code, _, err = cli(*words, *SMALL * (words[0] == "train" and words[1].endswith("data")))
        assert exit_code == 0, (words, err)

    with ExitStack() as stack:
        address = cache(lambda: stack.enter_context(serve(tmp_path)))
        yield run


@pytest.mark.parametrize("blocks", list(pages()))
def test_the_examples_run(blocks, files, tmp_path, monkeypatch, shell):
    monkeypatch.chdir(shutil.copytree(files, tmp_path / "here"))
    names = {}
    for kind, code in blocks:
        if kind == "python":
            exec(code, names)
        elif kind == "sh":
            for line in filter(None, (shlex.split(line, comments=True) for line in code.splitlines())):
                shell(line)
        else:
            Path(kind).write_text(code)
