"""Runs the examples of the README and the manual, each page in a folder that has the files that they name."""

import json
import re
import shlex
import shutil
import subprocess
from pathlib import Path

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
SMALL = ["--set", "size=112", "--set", "epochs=1"]  # the examples' own sizes would take minutes
ADDRESS = "http://127.0.0.1:8000/"


def examples(text):
    blocks = re.findall(r"(<!-- not run: .+ -->\n)?```(sh|python)\n((?s:.*?))```", text)
    return [(kind, code) for excuse, kind, code in blocks if not excuse]


def pages():
    """Today's, and each of release 0.1.0's that has an example which today's page has dropped or changed."""
    today = {page.name: examples(page.read_text()) for page in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")))}
    yield from (pytest.param(blocks, id=name) for name, blocks in today.items() if blocks)
    for section in (ROOT / "tests/released/manual.txt").read_text().split("\n## ")[1:]:
        name, blocks = section.split()[0], examples(section)
        if not set(blocks) <= set(today.get(name, ())):
            yield pytest.param(blocks, id=f"0.1.0-{name}")


@pytest.fixture(scope="module")
def files(tmp_path_factory, coffee):
    root, depth = tmp_path_factory.mktemp("examples"), np.full((400, 600), 700, np.uint16)
    for name in ("mug", "photo", "shelf", "photos/a", "color/0", "examples/a", "more-examples/a"):
        path = save(Image.fromarray(coffee), root / f"{name}.jpg")
        if "examples" in name:
            write_clicks(path, (600, 400), [Click("stir", 360, 275)])
    shutil.copy(sample.TABLE, root / "table.jpg")
    shutil.copy(sample.TABLE.with_name("table_depth.png"), root / "table-depth.png")
    shutil.copy(sample.TABLE.with_name("camera.json"), root / "table-camera.json")
    np.savetxt(root / "pose.txt", np.eye(4))
    (root / "boxes").mkdir()
    write_clicks(Path(shutil.copy(sample.TABLE, root / "boxes")), (640, 480), [Click("my driver", 160, 110)])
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


@pytest.mark.parametrize("blocks", list(pages()))
def test_the_examples_run(blocks, files, tmp_path, monkeypatch, cli, serve):
    monkeypatch.chdir(shutil.copytree(files, tmp_path / "here"))
    names = {}
    for kind, code in blocks:
        if kind == "python":
            exec(code, names)
            continue
        for program, *words in filter(None, (shlex.split(line, comments=True) for line in code.splitlines())):
            if program == "curl":
                with serve(tmp_path) as address:
                    assert json.loads(
                        subprocess.check_output([program, *(each.replace(ADDRESS, address) for each in words)])
                    )
                continue
            assert program == "affordant"
            exit_code, _, err = cli(*words, *SMALL * (words[0] == "train" and words[1].endswith("data")))
            assert exit_code == 0, (words, err)
