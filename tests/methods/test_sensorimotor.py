"""The `sensorimotor` method through the commands, from raw clips."""

import json
import shutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

pytest.importorskip("torch")

import affordant
from affordant.errors import DatasetError, InputError, UsageError
from affordant.recognition.datasets import read_clips
from affordant.workflows.training.clips import train

pytestmark = pytest.mark.usefixtures("quick_collections", "quick_exports")


@pytest.fixture(scope="module")
def model(prepared_clips, tmp_path_factory):
    folder = tmp_path_factory.mktemp("model")
    train(prepared_clips, folder)
    return folder


def gesture(direction, random, frames=12):
    """A figure whose hand moves one way. It has no table, camera or colour."""
    clip = np.zeros((frames, 60, 80), np.uint16)
    left = 35 + random.integers(-8, 8)
    clip[:, 12:55, left : left + 10] = 2800
    for index, share in enumerate(np.linspace(0, 1, frames)):
        row, column = (np.array([28, left + 2]) + share * np.array(direction) * random.uniform(15, 19)).astype(int)
        clip[index, row : row + 6, column : column + 6] = 2500
    return clip


def write_gestures(root, subjects="abcd"):
    random, rows = np.random.default_rng(0), ["depth,affordance,subject,split"]
    root.mkdir()
    for subject in subjects:
        for name, direction in {"left": (0, -1), "right": (0, 1), "up": (-1, 0)}.items():
            for take in range(3):
                np.save(root / f"{subject}{name}{take}.npy", gesture(direction, random))
                rows.append(f"{subject}{name}{take}.npy,{name},{subject},{'test' if subject == 'd' else 'train'}")
    (root / "clips.csv").write_text("\n".join(rows))
    return root / "clips.csv"


def test_it_learns_from_a_few_short_depth_clips_and_doubts_strange_ones(tmp_path, cli):
    table, out = write_gestures(tmp_path / "clips"), tmp_path / "model"
    assert cli("train", table, "--out", out)[0] == 0
    summary = json.loads(cli("evaluate", table, "--model", out, "--json")[1])
    assert (summary["affordance"]["accuracy"]["mean"], summary["uncertain"], "object" in summary) == (1, 0, False)

    random = np.random.default_rng(1)
    np.save(
        tmp_path / "noise.npy",
        (random.integers(0, 2, (12, 60, 80)) * random.integers(2000, 3000, (12, 60, 80))).astype(np.uint16),
    )
    np.save(tmp_path / "down.npy", gesture((1, 0), random))
    clips = (tmp_path / "clips" / "dup0.npy", tmp_path / "noise.npy", tmp_path / "down.npy", tmp_path / "missing.npy")
    code, lines, err = cli("recognize", *clips, "--model", out, "--json")
    known, noise, unseen = map(json.loads, lines.splitlines())
    assert (code, "missing.npy" in err) == (1, True)
    assert list(known) == ["clip", "uncertain", "affordance", "affordance_probabilities"]
    assert (known["affordance"], known["uncertain"]) == ("up", False)
    assert (noise["affordance"], noise["uncertain"], unseen["uncertain"]) == (None, True, True)

    table.write_text(table.read_text().replace("dup0.npy,up", "dup0.npy,wave"))
    assert "training never saw the affordance 'wave'" in cli("evaluate", table, "--model", out)[2]
    assert "no object label" in cli("train", table, "--method", "appearance-cnn", "--out", tmp_path / "other")[2]


def test_a_clip_a_little_past_the_usual_keeps_its_label_but_is_uncertain(model, prepared_clips):
    recogniser, clip = affordant.load(model), read_clips(prepared_clips, model).select("test")[0]
    usual = recogniser.recognize_prepared(clip)
    assert recogniser.config.sure_within < recogniser.config.familiar_within
    recogniser.config = replace(recogniser.config, sure_within=0.0)
    unusual = recogniser.recognize_prepared(clip)
    assert (usual.uncertain, unusual.uncertain, unusual.object) == (False, True, clip.labels["object"])


def test_both_labels_from_a_raw_clip_without_pytorch(model, raw_clips):
    clip = next(raw_clips.glob("test/*/hammer_*_hammer_*"))
    script = (
        "import sys, affordant; result = affordant.load(sys.argv[1]).recognize(sys.argv[2]);"
        "print(result.object, result.affordance, 'torch' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", script, model, clip], text=True).split() == [
        "hammer",
        "hammer",
        "False",
    ]


def test_the_report(model, prepared_clips, tmp_path, cli):
    code, out, _ = cli("evaluate", prepared_clips, "--model", model, "--report", tmp_path / "r.html")
    page = (tmp_path / "r.html").read_text()
    assert (code, page.count("<img")) == (0, 2)
    assert "Object recognition" in page and "Affordance recognition" in page and "hammer" in out
    assert f"{model},object,all,4,1.0," in (tmp_path / "r.csv").read_text()
    (tmp_path / "clips.csv").write_text("depth\n")
    assert (
        "would overwrite" in cli("evaluate", prepared_clips, "--model", model, "--report", tmp_path / "clips.html")[2]
    )


def test_a_missing_stream_is_named(model, raw_clips, tmp_path):
    clip = next(raw_clips.glob("test/*/ball_*"))
    shutil.copytree(clip / "depth", tmp_path / "clip" / "depth")
    with pytest.raises(InputError, match="no colour frames"):
        affordant.load(model).recognize(tmp_path / "clip")
    np.save(tmp_path / "wave.npy", gesture((0, 1), np.random.default_rng(0)))
    with pytest.raises(InputError, match="no object stream"):
        affordant.load(model).recognize(tmp_path / "wave.npy")


def test_the_two_kinds_of_model_are_not_confused(model, raw_clips, cli, fast):
    assert "a grounding model, where a recognition model" in cli("recognize", raw_clips, "--model", "fast")[2]
    assert "a recognition model, where a grounding model" in cli("ground", "a.jpg", "--model", model)[2]
    for call in (fast.recognize, affordant.load(model).ground):
        with pytest.raises(UsageError):
            call("anything")


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ("a,1,,train\nb,1.0,,test", "subject 1 is in two splits"),
        ("a,,take,train\nb,,take,val", "recording take is in two splits"),
        ("a,1,,train\nb,2,,", "no split while others do"),
    ],
)
def test_leaks_between_splits_are_refused(tmp_path, rows, cause):
    (tmp_path / "clips.csv").write_text(f"depth,subject,recording,split\n{rows}")
    with pytest.raises(DatasetError, match=cause):
        read_clips(tmp_path / "clips.csv", tmp_path / "work")


def test_without_splits_the_subjects_are_split_as_in_the_paper(tmp_path):
    table = write_gestures(tmp_path / "clips")
    table.write_text("\n".join(line.rsplit(",", 1)[0] for line in table.read_text().splitlines()[::3]))
    clips = read_clips(table, tmp_path / "work")
    assert [len({clip.group for clip in clips.select(split)}) for split in ("train", "val", "test")] == [1, 1, 2]


def test_http_and_a_bag_give_the_same_answer_as_the_files(model, raw_clips, fast, tmp_path):
    pytest.importorskip("fastapi")
    from fastapi.testclient import TestClient
    from footage import write_bag
    from PIL import Image

    from affordant.web.app import create_app
    from affordant.web.policy import Policy
    from affordant.web.service import Service

    recogniser, clip = affordant.load(model), next((raw_clips / "test").glob("*/hammer*"))
    camera, frames = (
        affordant.Camera.load(raw_clips / "camera.json"),
        [sorted((clip / each).iterdir()) for each in ("rgb", "depth")],
    )
    expected = recogniser.recognize(clip, camera=camera).record()
    client = TestClient(create_app(Service(fast, recogniser), tmp_path, Policy()), "http://localhost")

    def post(*files):
        return client.post("/v1/recognize", files=[(field, (path.name, path.read_bytes())) for field, path in files])

    files = [(field, path) for field, paths in zip(("colour", "depth"), frames, strict=True) for path in paths[::-1]]
    assert post(*files, ("camera", raw_clips / "camera.json")).json() == [expected | {"clip": "000.png"}]
    pairs = [[np.asarray(Image.open(path)) for path in pair] for pair in zip(*frames, strict=True)]
    assert post(("clip", write_bag(tmp_path / "a.bag", pairs, camera))).json() == [expected | {"clip": "a.bag"}]
    refused = post(("clip", frames[0][0]))
    assert (refused.status_code, refused.json()["detail"][:25]) == (422, "000.jpg: a colour picture")


def test_a_recogniser_names_the_actions_of_demonstrations(model, raw_clips, cli, tmp_path, monkeypatch):
    from affordant.interaction.front_end import FrontEnd

    monkeypatch.setattr("affordant.interaction.observer.Observer.interactions", lambda *_: [])  # depth alone is quicker
    passes, steps = [], FrontEnd.steps
    monkeypatch.setattr(FrontEnd, "steps", lambda self: passes.append(self._frames.name) or steps(self))
    clips = (raw_clips / "train/subject000", "--camera", raw_clips / "camera.json")
    out = cli("teach", *clips, "--recogniser", model, "--model", "fast", "--out", tmp_path, "--json")[1]
    taught = {each["action"]: each["examples"] for each in map(json.loads, out.splitlines())}
    assert taught == {"lift": 2, "push": 1, "hammer": 1}
    assert len(passes) == len(set(passes)) > 0
