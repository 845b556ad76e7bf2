"""The pictures that hands are learnt from. Of the clips, only the half to develop on is used."""

import csv
from functools import lru_cache
from pathlib import Path

import av
import cv2
import numpy as np
from common import DATA

LABELS = Path(__file__).resolve().parents[2] / "labels"


def clips_to_develop_on() -> list[str]:
    with (LABELS / "demonstrations.csv").open() as file:
        return sorted({f"demonstrations/{row['clip']}" for row in csv.DictReader(file) if row["half"] == "develop"})


def photos_of_people() -> list[str]:
    found = sorted([*DATA.glob("grounding/Seen/trainset/exocentric/*/*/*"), *DATA.glob("people/*/*")])
    return [path.relative_to(DATA).as_posix() for path in {path.name: path for path in found}.values()]


@lru_cache(1)
def frames_of(name: str) -> list[np.ndarray]:
    """The RGB frames of a clip or a photo, by its path in the data."""
    path = DATA / name
    if path.suffix == ".mp4":
        with av.open(path) as container:
            return [frame.to_ndarray(format="rgb24") for frame in container.decode(video=0)]
    files = sorted((path / "color").iterdir()) if path.is_dir() else [path]
    return [cv2.cvtColor(cv2.imread(str(file)), cv2.COLOR_BGR2RGB) for file in files]
