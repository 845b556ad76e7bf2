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
from tabletop.scoring import overlap

from affordant.interaction.footage import Footage
from affordant.interaction.front_end import FrontEnd
from affordant.interaction.hand_tracker import find_hands
from affordant.interaction.observer import Observer
from affordant.interaction.separation import HAND, OBJECT
from affordant.interaction.stage import cut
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
    truth = np.array([cv2.imread(str(path), cv2.IMREAD_UNCHANGED) for path in sorted(LIFT_CAN.glob("truth/*.png"))])
    hands = [cv2.resize(observer.find_hands(each)[..., 1], each.shape[1::-1]) for each in frames_of(str(LIFT_CAN))]
    found, hand = np.array(hands) > 0.5, truth == 255
    front_end = FrontEnd(Footage(only_clip(LIFT_CAN)).frames)
    steps = list(front_end.steps())
    labels = np.where(hand, HAND, OBJECT * (truth == 6)).astype(np.float32)
    scores = overlap(
        front_end.settle(np.stack([step.labels for step in steps])),
        np.stack([cut(None, each, front_end.box).depth for each in labels]),
        np.stack([np.isfinite(step.frame.depth) for step in steps]),
    )
    return [
        ("`lift-can`, IoU of the hand model's hand", f"{(found & hand).sum() / (found | hand).sum():.2f}"),
        ("`lift-can`, IoU of `prepare`'s hand, which has the arm", f"{scores[0]:.2f}"),
        ("`lift-can`, IoU of `prepare`'s object", f"{scores[1]:.2f}"),
    ]


if __name__ == "__main__":
    print_table(("", ""), [boxes(shared := Observer()), *lift_can(shared)])
