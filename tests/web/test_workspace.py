"""The Teach screen's routes and its folder."""

import json
import shlex
from functools import lru_cache
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from toys import draw_toy, save

pytest.importorskip("fastapi")
from fastapi.testclient import TestClient

import affordant
from affordant.errors import OutputError
from affordant.runtime.bundle import Bundle
from affordant.web.app import create_app
from affordant.web.policy import Policy
from affordant.web.service import Service
from affordant.web.workspace.index import portable

service_of = lru_cache(2)(Service)  # each starts an encoder of its own


class Tab:
    """A new server on the workspace."""

    def __init__(self, model, workspace):
        self.client = TestClient(create_app(service_of(model), workspace, Policy()), "http://localhost")

    def post(self, route, document, status=200):
        answer = self.client.post(f"/v1/teach/{route}", json=document)
        assert answer.status_code == status, answer.text
        return answer.json()

    def add(self, path, name=None):
        return self.client.post("/v1/teach/photos", files={"image": (name or path.name, path.read_bytes())}).json()

    def mark(self, index, action, *points, negative=False, status=200):
        made = {"photo": self.photos[index]["id"], "action": action, "points": points, "negative": negative}
        return self.post("marks", made, status)

    def save(self, name, status=200, **options):
        return self.post("save", {"name": name, **options}, status)

    @property
    def photos(self):
        return self.client.get("/v1/teach").json()["photos"]

    @property
    def models(self):
        return {each["name"]: each for each in self.client.get("/v1/page/settings").json()["models"]}


@pytest.fixture(scope="module")
def balls(tmp_path_factory):
    """Three photos, each with its ball's middle."""
    folder, random = tmp_path_factory.mktemp("balls"), np.random.default_rng(0)
    toys = [draw_toy("hold", random) for _ in range(3)]
    middles = [np.reshape(mask.getbbox(), (2, 2)).mean(axis=0).tolist() for _, mask in toys]
    return [(save(photo, folder / f"{n}.png"), middles[n]) for n, (photo, _) in enumerate(toys)]


@pytest.fixture
def work(tmp_path):
    return tmp_path / "work"


@pytest.fixture
def tab(fast, work, balls):
    """With "roll" marked on each ball."""
    tab = Tab(fast, work)
    for index, (path, middle) in enumerate(balls):
        tab.add(path)
        tab.mark(index, "Roll", middle)
    return tab


@pytest.fixture
def load(fast):
    """`affordant.load`, without starting another encoder."""
    return lambda folder: affordant.GroundingModel(fast.predictor.with_bundle(Bundle.read(Path(folder), folder)))


def reversal(edits):
    return [each | {"old": each["new"], "new": each["old"]} for each in reversed(edits)]


def test_a_saved_model_is_the_commands_and_is_used_only_when_asked_for(tab, fast, load, work, balls):
    file = next((work / "examples").glob("1.*.json"))
    document = json.loads(file.read_text())
    document["shapes"].append({"label": "lift", "points": [[20, 24], [60, 61]], "shape_type": "rectangle"})
    file.write_text(json.dumps(document))
    tab.mark(0, "roll", (3, 3), negative=True)
    saved, photo = tab.save("my scissors v1.0"), balls[0][0]
    assert shlex.split(saved["command"])[-1] == saved["folder"] == str(work / "models/my scissors v1.0")

    from_page, from_files = (each.ground(photo) for each in (load(saved["folder"]), fast.teach(file.parent)))
    for action in ("roll", "lift"):
        np.testing.assert_allclose(from_page[action].grid, from_files[action].grid, atol=1e-3)

    def ground(**data):
        return tab.client.post("/v1/ground", files={"image": photo.read_bytes()}, data={"action": "roll", **data})

    assert ground(model="my scissors v1.0").json()[0]["point"] == list(from_page["roll"].point)
    assert "unknown action" in ground().json()["detail"]
    assert "no model is called" in ground(model=saved["folder"]).json()["detail"]


def test_a_restart_on_the_saved_model_changes_nothing_and_what_is_deleted_goes(tab, load, work):
    tab.mark(0, "tap", (5, 5))
    heat, first = tab.client.get("/v1/teach/heatmaps?action=roll").json(), tab.save("mine")
    tab = Tab(load(first["folder"]), work)
    assert tab.client.get("/v1/teach/heatmaps?action=roll").json() == heat
    assert tab.save("mine", overwrite=True) == first
    assert [each["examples"] for each in first["taught"]] == [3, 1]

    tab.post("relabel", {"action": "tap", "to": None})
    tab.post("relabel", {"action": "roll", "to": "Spin round"})
    assert "It was taught roll, tap, which" in tab.save("mine", 412)["detail"]
    tab.save("mine", overwrite=True)
    assert tab.models["mine"]["taught"] == ["spin_round"]
    assert not {"roll", "tap"} & set(tab.models["mine"]["actions"])


@pytest.mark.parametrize("failing", ["index.write_json", "models.Bundle.save"])
def test_a_save_that_fails_half_way_leaves_a_model_that_still_forgets(tab, failing, monkeypatch):
    def fail(*arguments):
        raise OutputError("No space left on device")

    tab.post("relabel", {"action": "roll", "to": None})
    tab.mark(0, "tap", (5, 5))
    tab.save("mine")
    tab.post("relabel", {"action": "tap", "to": "spin"})
    with monkeypatch.context() as patch:
        patch.setattr(f"affordant.web.workspace.{failing}", fail)
        tab.save("mine", 409, overwrite=True)
    tab.post("relabel", {"action": "spin", "to": "kick"})
    assert [each["action"] for each in tab.save("mine", overwrite=True)["taught"]] == ["kick"]


def test_what_the_base_was_taught_elsewhere_stays(fast, load, work, balls):
    tab = Tab(fast.teach([affordant.Marked(balls[0][0], "kick", points=[balls[0][1]])]), work)
    tab.add(balls[1][0])
    tab.mark(0, "roll", balls[1][1])
    tab = Tab(load(tab.save("mine")["folder"]), work)
    tab.post("relabel", {"action": "roll", "to": "spin"})
    assert [each["action"] for each in tab.save("again")["taught"]] == ["kick", "spin"]


def test_an_action_with_only_negative_marks_is_named_and_the_rest_are_saved(tab, fast, work):
    tab.mark(0, "tap", (5, 5), negative=True)
    saved = tab.save("mine")
    assert [each["action"] for each in saved["taught"]] == ["roll"]
    assert [each.split(":")[0] for each in saved["left_out"]] == ["tap"]
    by_command = affordant.teach(work / "examples", work / "by-command", model=fast)
    assert (list(by_command.model.taught), by_command.errors) == (["roll"], saved["left_out"])


@pytest.mark.parametrize(
    ("pattern", "content", "cause"),
    [
        ("0.*.png", None, "is missing"),
        ("0.*.png", b"\x89PNG", "not an image"),
        ("0.*.json", b'{"shapes": [', "marks can't be read"),
        ("0.*.json", b"[]", "not a LabelMe file"),
    ],
)
def test_a_lost_or_damaged_file_is_named_and_the_rest_work(tab, fast, work, balls, pattern, content, cause):
    (file,) = (work / "examples").glob(pattern)
    file.write_bytes(content) if content else file.unlink()
    for each in (Tab(fast, work), tab):
        photos = {photo["name"]: photo for photo in each.photos}
        assert [(len(photos[name]["marks"]), photos[name]["problems"]) for name in ("1.png", "2.png")] == [(1, [])] * 2
        (problem,) = photos["0.png"]["problems"]
        assert (problem.startswith("0.png: "), cause in problem) == (True, True)
    saved = tab.save("mine")
    assert (saved["left_out"], saved["taught"][0]["examples"]) == ([problem], 2)
    tab.mark(0, "roll", (5, 5), status=422)
    assert not content or file.read_bytes() == content
    if file.suffix == ".png":
        tab.add(balls[0][0])
        assert [(len(each["marks"]), each["problems"]) for each in tab.photos] == [(1, [])] * 3


def test_a_photo_is_not_removed_with_marks_that_the_user_has_not_seen(tab, work):
    tab.mark(0, "tap", (5, 5))
    address = f"/v1/teach/photos/{tab.photos[0]['id']}"
    assert [tab.client.delete(f"{address}?marks={seen}").status_code for seen in (1, 2, 2)] == [422, 204, 404]
    assert not list((work / "examples").glob("0.*"))


def test_a_mark_inside_a_negative_area_takes_its_place(tab):
    for corners in (((2, 2), (30, 30)), ((50, 50), (70, 70))):
        tab.mark(0, "tap", *corners, negative=True)
    edits = tab.mark(0, "tap", (9, 9))
    assert [each["points"][0] for each in tab.photos[0]["marks"][1:]] == [[50, 50], [9, 9]]
    tab.post("edits", reversal(edits))
    assert [each["points"][0] for each in tab.photos[0]["marks"][1:]] == [[2, 2], [50, 50]]


def test_any_run_of_edits_is_undone_exactly_and_others_edits_stay(tab, work):
    random, files, steps = np.random.default_rng(0), sorted((work / "examples").glob("*.json")), []
    document = json.loads(files[0].read_text()) | {"imageWidth": 192, "imageHeight": 160, "note": "the user's own"}
    document["shapes"].append({"label": "__ignore__", "points": [[1, 1], [9, 9]], "shape_type": "rectangle"})
    files[0].write_text(json.dumps(document))
    tab.mark(0, "roll", (10, 20))
    assert json.loads(files[0].read_text())["shapes"][-1]["points"] == [[20, 40]]  # the file states twice the size
    before = [json.loads(each.read_text()) for each in files]
    for _ in range(30):
        index, (one, other) = int(random.integers(3)), random.choice(["roll", "tap", "pick up"], 2).tolist()
        photo, kind = tab.photos[index], random.integers(4)
        if kind == 0:
            steps.append(tab.post("relabel", {"action": one, "to": None if one == other else other}))
        elif kind == 1 and photo["marks"]:
            steps.append(
                tab.post("edits", [{"photo": photo["id"], "old": photo["marks"][0]["shape"], "new": None, "index": 0}])
            )
        else:
            steps.append(tab.mark(index, one, *random.uniform(2, 80, (random.integers(1, 3), 2)).tolist()))
    for edits in reversed(steps):
        assert tab.post("edits", reversal(edits)) == reversal(edits)
    assert [json.loads(each.read_text()) for each in files] == before

    mine, theirs = tab.mark(1, "tap", (5, 5)), tab.mark(1, "tap", (5, 5))
    assert (len(tab.post("edits", reversal(mine))), tab.post("edits", reversal(mine))) == (1, [])
    assert [each["shape"] for each in tab.photos[1]["marks"] if each["action"] == "tap"] == [theirs[0]["new"]]


def test_names_are_shown_as_typed_and_stay_inside_the_workspace(fast, work, balls):
    tab, names = Tab(fast, work), ["はさみ" * 60 + ".png", "100%20 sure v1.0.png", "../<b>.png"]
    for (path, _), name in zip(balls, names, strict=True):
        tab.add(path, name)
    tab.add(balls[0][0], "the same again.png")
    tab.mark(0, "roll", balls[0][1])
    assert Path(tab.save("../ножницы")["folder"]).parent == work / "models"
    Path(tab.save("x")["folder"]).rename(work / "models/of%20release%201%2E0")
    tab = Tab(fast, work)
    assert sorted(each["name"] for each in tab.photos) == sorted(names)
    assert set(tab.models) == {"../ножницы", "of release 1.0", "fast", "accurate"}
    assert [each.name for each in work.parent.iterdir()] == ["work"]


@given(st.text(min_size=1), st.text(min_size=1))
def test_portable_names_are_plain_visible_files_and_stay_apart(one, other):
    name = portable(one)
    assert (Path(name).name, name.startswith("."), len(name.encode()) < 130) == (name, False, True)
    assert (name == portable(other)) == (one == other)


def test_a_damaged_index_is_named_and_a_newer_one_is_refused(tab, work, balls):
    (work / "workspace.json").write_text("{")
    view = tab.client.get("/v1/teach").json()
    assert ([each["name"] for each in view["photos"]], len(view["problems"])) == (["0.png", "1.png", "2.png"], 1)
    tab.client.delete(f"/v1/teach/photos/{tab.photos[0]['id']}?marks=1")
    assert (tab.add(balls[0][0])["photos"], (work / "workspace.json").read_text()) == ([view["photos"][0]["id"]], "{")
    (work / "workspace.json").write_text('{"format_version": 3}')
    assert "upgrade affordant" in tab.client.get("/v1/teach").json()["detail"]
