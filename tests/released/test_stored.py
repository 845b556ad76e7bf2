"""What release 0.1.0 wrote still opens, and gives the answers that it gave. `make.py` made both.

In float32 the answers are the release's. In int8 the encoder now has fixed scales, which clip the activations of these
small drawn pictures, and the tiny head magnifies that; float32 is what holds the formats.
"""

import json
import logging
import sqlite3
from contextlib import closing
from dataclasses import asdict, dataclass, replace
from hashlib import sha256
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import affordant
from affordant.datasets import read_dataset
from affordant.errors import TrainingError
from affordant.methods import FOR_CLIPS, FOR_PHOTOS
from affordant.workflows.batch.ledger import Ledger

MADE_IN = "/tmp/affordant-0.1.0"
# The most that a score may differ, and the mean difference of two heatmaps.
SCORE = {"float32": 0.01, "int8": 0.15}  # int8 rounds differently in each runtime and on each CPU
HEAT = {"float32": 0.005, "int8": 0.04}
PART = 0.6  # the least heat at the release's point. Parts are flat on top, and the point is now their middle.

either_arithmetic = pytest.mark.parametrize("precision", SCORE)


def assert_grounds_as(folder, expected, precision):
    model = affordant.load(folder, precision=precision)
    for name, actions in expected.items():
        result = model.ground(Path("photos", name))
        assert list(result) == list(actions)
        for action, was in actions.items():
            now = result[action]
            assert now.score == pytest.approx(was["score"], abs=SCORE[precision])
            assert np.abs(now.heatmap[4::8, 4::8].ravel() - was["heatmap"]).mean() < HEAT[precision]
            assert now.heatmap[was["point"][1], was["point"][0]] > PART


def assert_recognises_as(folder, expected, precision):
    model = affordant.load(folder, precision=precision)
    for clip, was in expected.items():
        now = model.recognize(clip, camera=affordant.Camera.load("clips/camera.json")).record()
        chances = pytest.approx(was["affordance_probabilities"], abs=0.03)
        assert {key: now[key] for key in was} == was | {"affordance_probabilities": chances}


def assert_reports(model, expected):
    report = {key: getattr(model.taught["roll"], key) for key in expected}
    assert report == expected | {"sim": pytest.approx(expected["sim"], abs=0.03)}


@either_arithmetic
@pytest.mark.parametrize("folder", ["model", "taught"])
def test_a_grounding_model(stored, answers, folder, precision):
    assert_grounds_as(folder, answers[precision][folder], precision)


@either_arithmetic
def test_a_taught_model_is_taught_again(stored, answers, precision):
    taught, was = affordant.load("taught", precision=precision), answers[precision]
    assert_reports(taught, was["reports"]["taught"])
    taught.teach("more-examples").save("again")
    assert_grounds_as("again", was["taught-again"], precision)
    assert_reports(affordant.load("again"), was["reports"]["taught-again"])


def test_a_taught_model_is_exported(stored, answers, cli):
    from onnxruntime import InferenceSession

    assert cli("export", "taught", "taught.onnx", "--precision", "float32")[0] == 0
    (scores,) = InferenceSession("taught.onnx").run(["scores"], {"image": np.asarray(Image.open("photos/ball.jpg"))})
    expected = [was["score"] for was in answers["float32"]["taught"]["ball.jpg"].values()]
    assert scores.tolist() == pytest.approx(expected, abs=SCORE["float32"])


@either_arithmetic
def test_a_recogniser(stored, answers, precision):
    pytest.importorskip("cv2")
    assert_recognises_as("recogniser", answers[precision]["recogniser"], precision)


def test_prepared_clips_are_read_and_not_prepared_again(stored, answers, cli):
    pytest.importorskip("cv2")
    from affordant.recognition.datasets import read_clips

    clips = {clip.name: clip for clip in read_clips(Path("prepared"), Path("unused")).clips}
    streams = clips["lift0"].streams()
    assert {name: np.mean(getattr(streams, name)) for name in answers["streams"]} == pytest.approx(
        answers["streams"], abs=0.01
    )
    recogniser = affordant.load("recogniser")
    assert {name: recogniser.recognize_prepared(clip).affordance for name, clip in clips.items()} == {
        name: name[:-1] for name in ("lift0", "lift1", "push0", "push1")
    }
    assert "0 prepared, 4 already done" in "".join(cli("prepare", "clips", "--out", "prepared")[1:])
    Path("clips/camera.json").write_text(json.dumps({"fx": 141, "fy": 140, "cx": 63.5, "cy": 47.5}))
    assert "4 prepared, 0 already done" in "".join(cli("prepare", "clips", "--out", "prepared")[1:])


def move_ledger_here():
    """Its rows name each photo by its full path and a tag of that."""
    with closing(sqlite3.connect("results/results.sqlite")) as database, database:
        for stem, entry in database.execute("SELECT stem, entry FROM results").fetchall():
            photo = Path("photos", f"{stem.split('.')[0]}.jpg").resolve()
            moved = f"{photo.stem}.{sha256(bytes(photo) + b'None').hexdigest()[:10]}"
            entry = entry.replace(stem, moved).replace(f'"{MADE_IN}/photos/{photo.name}"', json.dumps(str(photo)))
            database.execute("UPDATE results SET stem = ?, entry = ? WHERE stem = ?", (moved, entry, stem))


def test_batch_results_are_read_and_brought_up_to_date(stored, answers, cli):
    move_ledger_here()
    with closing(Ledger(Path("results"))) as ledger:
        entries = list(ledger.entries(*ledger.all_settings()))
    assert all(Path(path).exists() and not entry.is_outdated() for entry in entries for path in entry.inputs)
    kept = [record for entry in entries for record in entry.records]
    assert [record["score"] for record in kept] == pytest.approx(
        [was["score"] for photo in answers["int8"]["model"].values() for was in photo.values()], abs=1e-3
    )

    Path("results/results.coco.json").unlink()
    code, out, _ = cli("ground", "photos", "--model", "model", "--out", "results", "--no-pictures", "--json")
    assert code == 0
    for now, was in zip(map(json.loads, out.splitlines()), kept, strict=True):
        assert set(was) <= set(now)
        assert (now["image"], now["action"]) == (was["image"], was["action"])
        assert now["score"] == pytest.approx(was["score"], abs=SCORE["int8"])
    # The ledger remembers that the release was asked for this table.
    assert len(json.loads(Path("results/results.coco.json").read_text())["images"]) == 2


@either_arithmetic
def test_the_pages_workspace(stored, answers, precision):
    pytest.importorskip("fastapi")
    from fastapi.testclient import TestClient

    from affordant.web.app import create_app
    from affordant.web.policy import Policy
    from affordant.web.service import Service

    app = create_app(Service(affordant.load("model", precision=precision)), Path("workspace"), Policy())
    with TestClient(app, "http://localhost") as client:
        view, found = client.get("/v1/teach").json(), client.get("/v1/teach/heatmaps?action=tap").json()
        assert (view["actions"], view["problems"]) == (["tap"], [])
        for now, was in zip(view["photos"], answers[precision]["page"], strict=True):
            clicks = [
                {"x": x, "y": y, "negative": each["negative"]} for each in now["marks"] for x, y in each["points"]
            ]
            assert (now["name"], now["size"], now["problems"]) == (was["name"], was["size"], [])
            assert clicks == [pytest.approx(each) for each in was["clicks"]]
            assert found[now["id"]]["score"] == pytest.approx(was["score"], abs=SCORE[precision])
        client.post(
            "/v1/teach/edits", json=[{"photo": now["id"], "old": now["marks"][0]["shape"], "new": None, "index": 0}]
        )
        assert [len(each["marks"]) for each in client.get("/v1/teach").json()["photos"]] == [1, 0]


@pytest.fixture
def train(stored, answers):
    """Repeats the command that left `photo-run` or `clip-run`."""
    pytest.importorskip("torch")
    from affordant.workflows.training import clips, photos

    def repeat(run, changes=None, **options):
        options |= {"overrides": answers[f"{run} settings"] | (changes or {}), "device": "cpu"}
        if run == "clip":
            return clips.train(Path("clips"), Path("clip-run"), **options)
        return photos.train([read_dataset(Path(name)) for name in ("masks", "shapes")], Path("photo-run"), **options)

    return repeat


def stop_in(epoch):
    def track(items, title, total):
        if title.startswith(f"Epoch {epoch}/"):
            raise KeyboardInterrupt
        return items

    return track


@pytest.mark.parametrize("run", ["photo", "clip"])
def test_a_checkpoint_resumes_to_the_releases_model(train, answers, run, caplog, monkeypatch):
    """Though the presets have changed since, and though the run is broken once more."""
    method = FOR_PHOTOS.find("supervised") if run == "photo" else FOR_CLIPS.find("sensorimotor")
    monkeypatch.setattr(method, "presets", {name: replace(each, seed=7) for name, each in method.presets.items()})
    monkeypatch.setattr(logging.getLogger("affordant"), "propagate", True)
    with caplog.at_level(logging.INFO, "affordant"):
        with pytest.raises(KeyboardInterrupt):
            train(run, track=stop_in(3))
        train(run)
    assert {each for each in caplog.messages if "Resuming" in each} == {f"Resuming after epoch {n}." for n in (1, 2)}
    if run == "photo":
        assert_grounds_as("photo-run", answers["int8"]["model"], "int8")
    else:
        assert_recognises_as("clip-run", answers["int8"]["recogniser"], "int8")


def edit(path, old, new):
    text = Path(path).read_text()
    assert old in text
    Path(path).write_text(text.replace(old, new))


@pytest.mark.parametrize(
    ("run", "change"),
    [
        ("photo", lambda: {"seed": 1}),
        ("photo", lambda: edit("shapes/train/0.json", "rectangle", "line")),
        ("photo", lambda: Image.new("L", (96, 80), 255).save(min(Path("masks").rglob("*.png")))),
        ("clip", lambda: {"ridge": 0.2}),
        ("clip", lambda: edit("clips/clips.csv", "push,1", "lift,1")),
    ],
)
def test_a_checkpoint_of_another_run_is_refused(train, run, change):
    with pytest.raises(TrainingError, match="other data or settings"):
        train(run, change())


def test_every_released_preset_still_means_what_it_did():
    pytest.importorskip("torch")
    from affordant.workflows.training.released import PRESETS_FILE, released_run

    for method, presets in json.loads(PRESETS_FILE.read_text()).items():
        kind = type(next(iter((FOR_PHOTOS if method in FOR_PHOTOS else FOR_CLIPS).find(method).presets.values())))
        for preset, values in presets.items():
            now = json.loads(json.dumps(asdict(released_run(method, kind, preset, {}).settings)))
            assert {name: now[name] for name in values} == values


def test_a_setting_that_came_later_is_no_part_of_a_released_run():
    pytest.importorskip("torch")
    from affordant.methods.sensorimotor import Settings
    from affordant.workflows.training.released import released_run

    @dataclass(frozen=True, kw_only=True)
    class Later(Settings):
        novelty: int = 0

    digests = {released_run("sensorimotor", kind, None, {}).clip_fingerprint([]) for kind in (Settings, Later)}
    assert len(digests) == 1
    assert released_run("sensorimotor", Later, None, {"novelty": 1}) is None
