"""Makes `stored.tar.xz` and `answers.json`: what release 0.1.0 wrote, and what it made of those files.

It runs on the release, and not on today's code:

    git worktree add /tmp/release 8ed7d60
    PYTHONPATH=/tmp/release/src:tests python tests/released/make.py

Every input is drawn here. No file is changed after the release wrote it; the contact sheets are left out, for size.
"""

import json
import os
import shutil
import tarfile
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path

import numpy as np
from affordant.grounding.datasets import read_dataset
from affordant.grounding.train import train as train_on_photos
from affordant.recognition.train import train as train_on_clips
from fastapi.testclient import TestClient
from PIL import Image
from toys import draw_toy, save, write_toy_dataset

import affordant
from affordant.cli import run
from affordant.recognition.prepare import read_streams
from affordant.web.app import create_app
from affordant.web.guard import Policy
from affordant.web.service import Service

HERE = Path(__file__).resolve().parent
ROOT = Path("/tmp/affordant-0.1.0")  # the release stores full paths
WHEN = 1_700_000_000  # every input's time, in whole seconds, which any file system keeps
PHOTO_SETTINGS = {"size": 112, "taps": "12", "width": 4, "fine_width": 4, "context_blocks": 1, "epochs": 3}
PHOTO_SETTINGS |= {"scenes_per_photo": 3, "batch_size": 4, "learning_rate": 0.01}
CLIP_SETTINGS = {"epochs": 4, "variants": 1}


def write_photos(random):
    """A dataset of masks, one of LabelMe shapes, examples to teach with, and photos to ask about."""
    write_toy_dataset(Path("masks"), train=3)
    for unused in ("testset", "trainset/exocentric"):
        shutil.rmtree(f"masks/Seen/{unused}")
    for index, action in enumerate(("hold", "sit_on") * 2):
        photo, mask = draw_toy(action, random)
        left, top, right, bottom = mask.getbbox()
        shapes = [
            ("rectangle", [[left, top], [right, bottom]]),
            ("polygon", [[left, top], [right, top], [right, bottom], [left, bottom]]),
            ("point", [[left + 15, top + 15]]),
            ("rectangle", [[left, top], [right, bottom]]),
        ]
        write_labelme(save(photo, Path(f"shapes/train/{index}.jpg")), action, *shapes[index])
    for folder in ("examples", "more-examples"):
        for index in range(2):
            photo, mask = draw_toy("hold", random)
            corners = np.reshape(mask.getbbox(), (2, 2)).tolist()
            write_labelme(save(photo, Path(f"{folder}/{index}.jpg")), "roll", "rectangle", corners)
    for name, action in (("ball", "hold"), ("board", "sit_on")):
        save(draw_toy(action, random)[0], Path(f"photos/{name}.jpg"))


def write_labelme(photo, label, kind, points):
    shapes = [{"label": label, "shape_type": kind, "points": points}]
    document = {"imagePath": photo.name, "imageWidth": 96, "imageHeight": 80, "shapes": shapes}
    photo.with_suffix(".json").write_text(json.dumps(document))


def write_clip(folder, radius, step):
    """A camera looks down at a ball on a table. An arm reaches it, and moves it by `step` in each later frame."""
    columns, rows = np.meshgrid(np.arange(128) - 63.5, np.arange(96) - 47.5)
    rays = np.dstack([columns / 140, rows / 140, np.ones(rows.shape)])
    for index in range(8):
        ball = np.array([0, 0, 0.8 - radius]) + np.multiply(step, max(index - 5, 0))
        hand = ball + np.array([0, radius + 0.02 + 0.08 * max(5 - index, 0), -0.02])
        depth, colour = np.full(rows.shape, 0.8), np.full(rays.shape, (90, 120, 90), np.uint8)
        arm = [(hand + np.array([0, 0.02, -0.004]) * along, 0.025, (220, 170, 140)) for along in range(20)]
        for centre, size, paint in ((ball, radius, (40, 60, 200)), *arm):
            towards, lengths = rays @ centre, (rays**2).sum(axis=2)
            with np.errstate(invalid="ignore"):
                hit = (towards - np.sqrt(towards**2 - lengths * (centre @ centre - size**2))) / lengths
            colour[hit < depth], depth = paint, np.fmin(depth, hit)
        save(Image.fromarray(colour), folder / f"rgb/{index}.png")
        save(Image.fromarray((depth * 1000).round().astype(np.uint16)), folder / f"depth/{index}.png")


def write_clips():
    rows = ["depth,color,affordance,subject,split"]
    for subject, radius in enumerate((0.04, 0.05)):
        for action, step in (("lift", (0, 0, -0.04)), ("push", (0, -0.03, 0))):
            write_clip(Path(f"clips/{action}{subject}"), radius, step)
            rows.append(f"{action}{subject}/depth,{action}{subject}/rgb,{action},{subject},train")
    Path("clips/clips.csv").write_text("\n".join(rows))
    write_clip(Path("new-clip"), 0.045, (0, 0, -0.04))
    for folder in ("clips", "new-clip"):
        Path(folder, "camera.json").write_text(json.dumps({"fx": 140, "fy": 140, "cx": 63.5, "cy": 47.5}))


def stop_in_epoch_two(items, title, total):
    if title.startswith("Epoch 2/"):
        raise KeyboardInterrupt
    return items


def break_and_finish(train, data, broken, finished, settings):
    """A run that was stopped after an epoch, and the model that the release makes of a copy of it."""
    options = {"overrides": settings, "cache": ROOT.with_name("affordant-0.1.0-features"), "device": "cpu"}
    with suppress(KeyboardInterrupt):
        train(data, Path(broken), track=stop_in_epoch_two, **options)
    train(data, shutil.copytree(broken, Path(finished)), **options)


def groundings(folder, precision):
    model = affordant.load(folder, precision=precision)
    return {
        photo.name: {
            action: {"score": each.score, "point": each.point, "heatmap": each.heatmap[4::8, 4::8].ravel().tolist()}
            for action, each in model.ground(photo).items()
        }
        for photo in sorted(Path("photos").iterdir())
    }


def open_page(precision):
    service = Service(affordant.load("model", precision=precision))
    return TestClient(create_app(service, Path("workspace"), Policy()), "http://localhost")


def click_on_page():
    client = open_page("int8")
    for name in ("ball", "board"):
        client.post("/v1/teach/photos", files={"image": (f"{name}.jpg", Path(f"photos/{name}.jpg").read_bytes())})
    ball, board = (each["id"] for each in client.get("/v1/teach").json()["photos"])
    x, y = affordant.load("taught").ground("photos/ball.jpg")["roll"].point
    for photo, negative in ((ball, False), (board, True)):
        client.post("/v1/teach/clicks", json={"photo": photo, "action": "tap", "x": x, "y": y, "negative": negative})


def answers_in(precision):
    taught, recogniser = (affordant.load(name, precision=precision) for name in ("taught", "recogniser"))
    again = taught.teach("more-examples")
    again.save("taught-again")
    camera, page = affordant.Camera.load("clips/camera.json"), open_page(precision)
    answers = {
        **{name: groundings(name, precision) for name in ("model", "taught", "taught-again")},
        "reports": {"taught": asdict(taught.taught["roll"]), "taught-again": asdict(again.taught["roll"])},
        "recogniser": {
            name: recogniser.recognize(name, camera=camera).record() for name in ("new-clip", "clips/push0")
        },
        "page": [
            {key: each[key] for key in ("name", "size", "clicks", "score")}
            for each in page.get("/v1/teach", params={"action": "tap"}).json()["photos"]
        ],
    }
    shutil.rmtree("taught-again")
    return answers


def command(line):
    assert run(line.split()) == 0, line


def pack():
    def plain(entry):
        entry.uid, entry.gid, entry.uname, entry.gname = 0, 0, "", ""
        return entry

    files = [path for path in Path().rglob("*") if path.is_file() and path.name != "contact-sheet.jpg"]
    with tarfile.open(HERE / "stored.tar.xz", "w:xz", preset=9) as archive:
        for path in sorted(files, key=lambda path: (path.name, path)):  # like files side by side
            archive.add(path, filter=plain)


def main():
    ROOT.mkdir()
    os.chdir(ROOT)
    write_photos(np.random.default_rng(1))
    write_clips()
    for path in ROOT.rglob("*"):
        os.utime(path, (WHEN, WHEN))

    datasets = [read_dataset(Path(name)) for name in ("masks", "shapes")]
    break_and_finish(train_on_photos, datasets, "photo-run", "model", PHOTO_SETTINGS)
    break_and_finish(train_on_clips, Path("clips"), "clip-run", "recogniser", CLIP_SETTINGS)
    command("prepare clips --out prepared")
    command("teach examples --model model --out taught")
    click_on_page()
    command("ground photos --model model --out results --coco --no-pictures")

    streams = read_streams(Path("prepared/lift0"))
    answers = {
        "photo settings": PHOTO_SETTINGS,
        "clip settings": CLIP_SETTINGS,
        **{precision: answers_in(precision) for precision in ("int8", "float32")},
        "streams": {name: float(np.mean(getattr(streams, name))) for name in ("depth", "labels", "moves", "colour")},
    }
    rounded = json.loads(json.dumps(answers), parse_float=lambda text: round(float(text), 3))
    (HERE / "answers.json").write_text(
        "{\n" + ",\n".join(f"{json.dumps(key)}: {json.dumps(value)}" for key, value in rounded.items()) + "\n}\n"
    )
    pack()
    shutil.rmtree(ROOT)


if __name__ == "__main__":
    main()
