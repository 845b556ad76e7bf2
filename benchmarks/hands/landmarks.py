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

from hands.pictures import clips_to_develop_on, frames_of, photos_of_people

FRAMES_A_CLIP = 14
HANDS = mediapipe.solutions.hands.Hands(static_image_mode=True, min_detection_confidence=0.4)
POSE = mediapipe.solutions.pose.Pose(static_image_mode=True, enable_segmentation=True)


def joints(picture: np.ndarray, left: int = 0, top: int = 0) -> list[list[list[int]]]:
    height, width = picture.shape[:2]
    found = HANDS.process(np.ascontiguousarray(picture)).multi_hand_landmarks or []
    return [[[round(at.x * width) + left, round(at.y * height) + top] for at in hand.landmark] for hand in found]


def joints_from_nearer(picture: np.ndarray) -> list[list[list[int]]]:
    """It misses small hands, and those are mostly low in the middle."""
    height, width = picture.shape[:2]
    side = min(height, width) * 2 // 3
    windows = [(round(share * (width - side)), height - side) for share in (0.6, 0.4, 0.8)]
    looks = (joints(picture[top : top + side, left : left + side], left, top) for left, top in windows)
    return next(filter(None, looks), [])


def person(picture: np.ndarray) -> dict:
    found = POSE.process(picture)
    if found.segmentation_mask is None:
        return {}
    outlines = cv2.findContours((found.segmentation_mask > 0.8).view(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
    knuckles = [found.pose_landmarks.landmark[index] for index in (19, 20)]
    return {
        "body": [each[:, 0].tolist() for each in outlines[0]],
        "knuckles": [[round(at.x * picture.shape[1]), round(at.y * picture.shape[0])] for at in knuckles],
    }


def main(out: Path) -> None:
    rows = []
    for name in clips_to_develop_on():
        frames = frames_of(name)
        for number in np.unique(np.linspace(0, len(frames) - 1, FRAMES_A_CLIP).round().astype(int)).tolist():
            hands = joints(frames[number]) or joints_from_nearer(frames[number])
            rows.append({"picture": name, "frame": number, "hands": hands})
    for name in photos_of_people():
        if hands := joints(photo := frames_of(name)[0]):
            rows.append({"picture": name, "frame": 0, "hands": hands} | person(photo))
    out.write_text("".join(json.dumps(row) + "\n" for row in rows))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
