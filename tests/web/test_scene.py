"""What the Try screen is sent."""

import numpy as np
import pytest
from PIL import Image, ImageDraw

pytest.importorskip("fastapi")
from fastapi.testclient import TestClient

import affordant
from affordant.io import sample
from affordant.web.app import create_app
from affordant.web.policy import Policy
from affordant.web.scene import describe
from affordant.web.schemas import Dropped
from affordant.web.service import Service
from affordant.web.sorting import sort_into_frames


def test_outlines_are_the_masks_and_the_gripper_is_drawn_round_its_grasp(fast):
    camera = affordant.Camera.load(sample.TABLE_CAMERA)
    large = Image.open(sample.TABLE).resize((1280, 960))  # finer than its depth
    result = fast.ground(large, depth=sample.TABLE_DEPTH, camera=camera)
    scene, drawn = describe(result, None, None), 0
    for thing, sent in zip(result.objects, scene["objects"], strict=True):
        inside = np.zeros(thing.mask.shape, bool)
        for ring in sent["outline"]:
            ImageDraw.Draw(canvas := Image.new("1", result.size)).polygon(np.ravel(ring).tolist(), 1)
            inside ^= np.asarray(canvas)
        assert (inside & thing.mask).sum() / (inside | thing.mask).sum() > 0.85
        assert {each["record"]["action"] for each in sent["places"]} == {each.action for each in thing.offered}
        for grasp in (each["grasp"] for each in sent["places"] if "grasp" in each):
            tips, position = np.array(grasp["lines"])[:2, 0], np.array([grasp["record"]["position"]])
            assert tips.mean(axis=0) == pytest.approx(2 * camera.project(position)[0], abs=25)
            drawn += 1
    assert drawn >= 3


def test_a_model_without_objects_shows_the_photo_or_a_box_of_it(objectless, tmp_path):
    client = TestClient(create_app(Service(affordant.load(objectless)), tmp_path, Policy()), "http://localhost")

    def ask(**data):
        return client.post("/v1/page/scene", files={"image": sample.COFFEE.read_bytes()}, data=data).json()

    assert [each["box"] for each in ask(box="10,20,300,200")["objects"]] == [[10, 20, 300, 200]]
    assert "knows no objects" in ask(object="cup")["missing"]


def test_a_video_keeps_its_choice_among_many_others(client):
    def chosen(stream, image=sample.TABLE.read_bytes(), **data):  # noqa: B008
        return (
            client.post("/v1/page/frame", files={"image": image}, data={"stream": stream, **data}).json().get("chosen")
        )

    first = chosen("mine", at="410,235")
    for other in range(31):
        chosen(other, b"a frame that costs nothing")
    assert first and chosen("mine") == first


@pytest.mark.parametrize(
    ("dropped", "expected"),
    [
        ("photo:IMG_7.jpg depth:d.png camera:k.txt", [("d.png", "k.txt")]),
        ("photo:a.jpg depth:a.png text:broken.json", [("a.png", "broken.json")]),
        ("photo:a.jpg text:classes.txt", [(None, None)]),
        ("photo:a.jpg camera:k.json text:notes.txt", [(None, "k.json")]),
        ("photo:a.jpg camera:k.json camera:l.json", [(None, None)]),
        ("photo:a.jpg photo:b.jpg camera:b.json camera:a.json", [(None, "a.json"), (None, "b.json")]),
        ("photo:mug.jpg photo:bowl.jpg depth:bowl_depth.png", [(None, None), ("bowl_depth.png", None)]),
        (
            "photo:s/color/1.jpg photo:s/color/2.jpg photo:t/1.jpg depth:s/depth/2.png depth:s/depth/1.png camera:s/k",
            [("s/depth/1.png", "s/k"), ("s/depth/2.png", "s/k"), (None, None)],
        ),
    ],
)
def test_a_drop_is_sorted_into_frames_by_name_and_never_by_guessing(dropped, expected):
    files = [Dropped(kind=kind, path=path) for kind, path in (each.split(":") for each in dropped.split())]
    assert [(each.depth, each.camera) for each in sort_into_frames(files)] == expected
