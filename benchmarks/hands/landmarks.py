"""MediaPipe's joints of hands, and its outlines of people.

    cd benchmarks && python -m hands.landmarks OUT.jsonl

It needs mediapipe 0.10.21, PyAV and OpenCV, in an environment of their own, since mediapipe needs NumPy 1.
"""

import json
import sys
from pathlib import Path

import cv2
import mediapipe
import numpy as np

from hands.pictures import clips_to_develop_on, frames_of, photos_of_people, photos_of_things

FRAMES_A_CLIP = 14
HANDS = mediapipe.solutions.hands.Hands(static_image_mode=True, min_detection_confidence=0.4)
WHOLE_BODY = mediapipe.solutions.holistic.Holistic(static_image_mode=True, enable_segmentation=True)


def in_pixels(found: object, picture: np.ndarray, left: int = 0, top: int = 0) -> list[list[int]]:
    height, width = picture.shape[:2]
    return [[round(at.x * width) + left, round(at.y * height) + top] for at in found.landmark]


def joints(picture: np.ndarray, left: int = 0, top: int = 0) -> list[list[list[int]]]:
    found = HANDS.process(np.ascontiguousarray(picture)).multi_hand_landmarks or []
    return [in_pixels(hand, picture, left, top) for hand in found]


def joints_from_nearer(picture: np.ndarray) -> list[list[list[int]]]:
    """It misses small hands, and those are mostly low in the middle."""
    height, width = picture.shape[:2]
    side = min(height, width) * 2 // 3
    windows = [(round(share * (width - side)), height - side) for share in (0.6, 0.4, 0.8)]
    looks = (joints(picture[top : top + side, left : left + side], left, top) for left, top in windows)
    return next(filter(None, looks), [])


def person(picture: np.ndarray) -> dict:
    """The pose leads to hands that are too small to be found alone."""
    hands, found = joints(picture), WHOLE_BODY.process(picture)
    if found.segmentation_mask is None:
        return {"hands": hands}
    for each in filter(None, (found.left_hand_landmarks, found.right_hand_landmarks)):
        new = np.array(in_pixels(each, picture))
        if all(np.abs(new.mean(axis=0) - np.mean(old, axis=0)).max() > np.ptp(old, axis=0).max() / 2 for old in hands):
            hands.append(new.tolist())
    outlines = cv2.findContours((found.segmentation_mask > 0.8).view(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
    knuckles = in_pixels(found.pose_landmarks, picture)[19:21]
    return {"hands": hands, "body": [each[:, 0].tolist() for each in outlines[0]], "knuckles": knuckles}


def main(out: Path) -> None:
    rows = []
    for name in clips_to_develop_on():
        frames = frames_of(name)
        for number in np.unique(np.linspace(0, len(frames) - 1, FRAMES_A_CLIP).round().astype(int)).tolist():
            hands = joints(frames[number]) or joints_from_nearer(frames[number])
            rows.append({"picture": name, "frame": number, "hands": hands})
    photos = [{"picture": name, "frame": 0} | person(frames_of(name)[0]) for name in photos_of_people()]
    photos += [{"picture": name, "frame": 0, "hands": joints(frames_of(name)[0])} for name in photos_of_things()]
    rows += [each for each in photos if each["hands"]]
    out.write_text("".join(json.dumps(row) + "\n" for row in rows))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
