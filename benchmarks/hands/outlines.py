"""SAM 2.1 outlines the hands whose joints `landmarks` found. Nine close-ups share one of its pictures.

cd benchmarks && python -m hands.outlines LANDMARKS.jsonl
"""

import json
import sys
from pathlib import Path

import cv2
import numpy as np
import torch
import transformers

from affordant.datasets.scene_labels import Area
from affordant.runtime.backbones import repository_folder
from affordant.runtime.torch_cpu import has_native_bfloat16
from affordant.training.labelling.teachers import without_pinholes
from affordant.training.pretrained import standardise
from hands import labels
from hands.labels import Hand, Picture
from hands.pictures import frames_of

SIDE, TILE, ACROSS = 1024, 341, 3
SMALLEST = 50  # pixels across a hand in a photo


def close_up(hand: Hand) -> np.ndarray:
    """2 x 3, from the picture to a tile."""
    scale = TILE / (2.6 * hand.size)
    centre = hand.points.mean(axis=0) - 0.45 * hand.size * hand.forward
    return np.column_stack([np.eye(2) * scale, TILE / 2 - scale * centre])


def best_outline(hand: Hand, answers: np.ndarray, shape: tuple[int, ...]) -> Area | None:
    """Of SAM's answers (N x TILE x TILE logits), the one that covers the bones and little else."""
    warp = close_up(hand)
    in_tile = Hand(cv2.transform(hand.points[None], warp)[0].tolist())
    bones, flesh = (in_tile.bones((TILE, TILE), thickness) for thickness in (0.06, 0.3))
    beyond = cv2.warpAffine(hand.beyond_wrist(shape).view(np.uint8), warp, (TILE, TILE)) > 0
    inside = cv2.warpAffine(np.ones(shape[:2], np.uint8), warp, (TILE, TILE)) > 0
    masks = (answers > 0) & inside
    covered = (masks & bones).sum(axis=(1, 2)) / max((bones & inside).sum(), 1)
    spilt = (masks & beyond & ~flesh).sum(axis=(1, 2)) / ((masks & beyond).sum(axis=(1, 2)) + 1)
    best = (covered - 2 * spilt + 0.2 * masks.mean(axis=(1, 2))).argmax()
    if covered[best] < 0.6 or spilt[best] > 0.17 or masks[best].mean() > 0.35:
        return None
    back = cv2.warpAffine(answers[best], warp, shape[1::-1], flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP)
    _, pieces = cv2.connectedComponents(cv2.morphologyEx((back > 0).view(np.uint8), cv2.MORPH_OPEN, np.ones((2, 2))))
    areas = np.bincount(pieces.ravel())
    return Area.of(without_pinholes((pieces > 0) & (areas[pieces] > 0.02 * hand.size**2)))


@torch.inference_mode()
def outline(sam: transformers.Sam2Model, hands: list[tuple[Hand, np.ndarray]]) -> None:
    mosaic, prompts, windows = np.zeros((SIDE, SIDE, 3), np.uint8), [], []
    for index, (hand, picture) in enumerate(hands):
        top, left = (TILE * each for each in divmod(index, ACROSS))
        windows.append(np.s_[top : top + TILE, left : left + TILE])
        mosaic[windows[-1]] = cv2.warpAffine(picture, close_up(hand), (TILE, TILE), flags=cv2.INTER_CUBIC)
        points = np.array([hand.points[each].mean(axis=0) for each in ([0, 0, 0, 9], [0, 5, 9], [2, 3], [5, 6])])
        points = points.clip(2, np.subtract(picture.shape[1::-1], 3))
        prompts.append(cv2.transform(points[None], close_up(hand))[0] + (left, top))
    points = torch.tensor(np.array(prompts), dtype=torch.float32)[None]
    with torch.autocast("cpu", torch.bfloat16, enabled=has_native_bfloat16()):
        pixels = standardise(torch.tensor(mosaic)[None])
        output = sam(pixel_values=pixels, input_points=points, input_labels=torch.ones(points.shape[:3], dtype=int))
    for (hand, picture), window, logits in zip(hands, windows, output.pred_masks[0].float().numpy(), strict=True):
        answers = np.array([cv2.resize(each, (SIDE, SIDE))[window] for each in logits])
        hand.skin = best_outline(hand, answers, picture.shape)


def main(landmarks: Path) -> None:
    sam = transformers.Sam2Model.from_pretrained(repository_folder("sam"), use_safetensors=True).float().eval()
    pictures, waiting = [], []
    for number, row in enumerate(map(json.loads, landmarks.read_text().splitlines())):
        pixels, hands = frames_of(row["picture"])[row["frame"]], [Hand(each) for each in row["hands"]]
        if "overhead" in row["picture"] and number % 2:  # two hands a frame, and all alike
            continue
        wanted = [hand for hand in hands if hand.size > SMALLEST or row["picture"].startswith("demonstrations")]
        outlines = [np.array(each) for each in row.get("body", [])]
        body = Area.of(cv2.fillPoly(np.zeros(pixels.shape[:2], np.uint8), outlines, 1) > 0)
        pictures.append(Picture(row["picture"], row["frame"], hands, body, row.get("knuckles", [])))
        waiting += [(hand, pixels) for hand in wanted]
        if len(waiting) >= ACROSS**2:
            outline(sam, waiting[: ACROSS**2])
            del waiting[: ACROSS**2]
    if waiting:
        outline(sam, waiting)
    labels.write(pictures)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
