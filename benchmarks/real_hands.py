"""Hands and their objects on real frames that nothing was trained on.

python benchmarks/real_hands.py
"""

import csv
from collections import defaultdict

import cv2
import numpy as np
from common import DATA, print_table
from hands.pictures import frames_of
from scipy.optimize import linear_sum_assignment

from affordant.interaction.footage import Footage
from affordant.interaction.front_end import FrontEnd, evenly
from affordant.interaction.hand_tracker import INSIDE, find_hands
from affordant.interaction.observer import Observer
from affordant.interaction.separation import OBJECT
from affordant.interaction.stage import cut_labels
from affordant.io.clips import only_clip
from affordant.structures.boxes import ious

HAND_HELD, LIFT_CAN = (DATA / "demonstrations" / each for each in ("video/hand-held", "rgbd/lift-can"))


def boxes(observer: Observer) -> tuple[str, str]:
    """On every third frame."""
    marked = defaultdict(list)
    with (HAND_HELD / "boxes.csv").open() as file:
        for row in (row for row in csv.DictReader(file) if row["thing"] == "hand"):
            marked[row["clip"], int(row["frame"])].append([float(row[e]) for e in ("left", "top", "right", "bottom")])
    matched = wanted = given = 0
    for path in sorted(HAND_HELD.glob("*.mp4")):
        for number, frame in list(enumerate(frames_of(str(path))))[::3]:
            found = [hand.box for hand in find_hands(observer.find_hands(frame), frame.shape[1::-1])]
            hits = ious(truth := marked[path.stem, number], found) >= 0.5
            matched += hits[linear_sum_assignment(hits, maximize=True)].sum()
            wanted, given = wanted + len(truth), given + len(found)
    return "`hand-held`, boxes at IoU 0.5", f"{matched / wanted:.0%} of {wanted} found; {matched / given:.0%} precision"


def lift_can(observer: Observer) -> list[tuple[str, str]]:
    """`prepare`'s figures are of what it writes, over all of its crop."""
    truth = np.array([cv2.imread(str(path), cv2.IMREAD_UNCHANGED) for path in sorted(LIFT_CAN.glob("truth/*.png"))])
    hands = [cv2.resize(observer.find_hands(each)[..., 1], each.shape[1::-1]) for each in frames_of(str(LIFT_CAN))]
    front_end = FrontEnd(Footage(only_clip(LIFT_CAN)).frames)
    streams, cropped = (
        front_end.streams(),
        np.stack([cut_labels(each, front_end.box) for each in truth[evenly(len(truth))]]),
    )
    pairs = {
        "the hand model's hand": (np.array(hands) > INSIDE, truth == 255),
        "`prepare`'s `hands`": (streams.hands, cropped == 255),
        "`prepare`'s object": (streams.labels == OBJECT, cropped == 6),
    }
    return [(f"`lift-can`, IoU of {name}", f"{(a & b).sum() / (a | b).sum():.2f}") for name, (a, b) in pairs.items()]


if __name__ == "__main__":
    print_table(("", ""), [boxes(shared := Observer()), *lift_can(shared)])
