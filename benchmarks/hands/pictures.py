"""The pictures that hands are learnt from. Of the clips, only the half to develop on is used."""

import csv
import json
from functools import cache, lru_cache
from pathlib import Path
from zlib import crc32

import av
import cv2
import numpy as np
from common import DATA

LABELS = Path(__file__).resolve().parents[2] / "labels"


def clips_to_develop_on() -> list[str]:
    with (LABELS / "demonstrations.csv").open() as file:
        return sorted({f"demonstrations/{row['clip']}" for row in csv.DictReader(file) if row["half"] == "develop"})


def photos_of_people() -> list[str]:
    return _named_once(sorted([*DATA.glob("grounding/Seen/trainset/exocentric/*/*/*"), *DATA.glob("people/*/*")]))


def photos_of_things() -> list[str]:
    """Some are held in a hand that fills the picture."""
    patterns = ("things/*/*", "grounding/Seen/trainset/egocentric/*/*/*")
    found = sorted(path for each in patterns for path in DATA.glob(each) if not path.name.startswith("caltech"))
    found = [path for path in found if path.parent.name != "nothing_to_use"]  # paws pass for hands
    tools = json.loads((DATA / "objects/tools/train.json").read_text())
    (hand,) = (each["id"] for each in tools["categories"] if each["name"].lower() == "hand")
    held = {each["image_id"] for each in tools["annotations"] if each["category_id"] == hand}
    return _named_once(found) + [f"objects/tools/{each['file_name']}" for each in tools["images"] if each["id"] in held]


def _named_once(found: list[Path]) -> list[str]:
    """One photo may be filed under several actions."""
    return [path.relative_to(DATA).as_posix() for path in {path.name: path for path in found}.values()]


@cache
def gloves() -> list[tuple[str, int, int]]:
    """A model-labelled point on each of some real gloves."""
    with (LABELS / "gloves.csv").open() as file:
        return [(row["picture"], int(row["x"]), int(row["y"])) for row in csv.DictReader(file)]


def is_held_out(name: str) -> bool:
    """A tenth of the photos, and those with gloves, are for validation."""
    is_tenth = not name.startswith(("demonstrations", "objects")) and crc32(Path(name).name.encode()) % 10 == 0
    return is_tenth or any(name == each[0] for each in gloves())


@lru_cache(1)
def frames_of(name: str) -> list[np.ndarray]:
    """The RGB frames of a clip or a photo, by its path in the data."""
    path = DATA / name
    if path.suffix == ".mp4":
        with av.open(path) as container:
            return [frame.to_ndarray(format="rgb24") for frame in container.decode(video=0)]
    files = sorted((path / "color").iterdir()) if path.is_dir() else [path]
    return [cv2.cvtColor(cv2.imread(str(file)), cv2.COLOR_BGR2RGB) for file in files]
