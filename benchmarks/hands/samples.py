"""The hand model's training pictures: crops of labelled ones, collages, and simulated scenes."""

from collections.abc import Iterator

import cv2
import numpy as np
from common import DATA

from hands import labels
from hands.collage import cut_out_hand, cut_out_thing, dress, paste_hand, paste_shapes, paste_thing, streak
from hands.pictures import frames_of, is_held_out
from hands.sheets import HAND, PERSON, PRESUMED, SIDE, Random, blank, crop, labelled, outlined, simulated

# Folders with few people or none: how many crops to take, and how sure it is that they have none.
_SCENES = {
    "objects/rooms/images": (250, 1),
    "objects/apartment/images": (200, 1),
    "objects/pots/images": (300, 1),
    "grips": (250, 1),
    "handles": (350, 1),
    "tabletops": (80, 1),
    "things": (1300, PRESUMED),
    "grounding/Seen/trainset/egocentric": (700, PRESUMED),
}


def film(sheet: np.ndarray, random: Random) -> np.ndarray:
    """RGB uint8, as a poor camera in poor light might give it."""
    pixels = sheet[..., :3].clip(0, 1) ** random.uniform(0.7, 1.4) * random.uniform(0.85, 1.15, 3)
    pixels = (pixels * (random.uniform(0.15, 1.6) if random.random() < 0.4 else 1)).astype(np.float32)
    if random.random() < 0.25:
        pixels = cv2.filter2D(pixels, -1, streak(random, random.uniform(1, 4)))
    if random.random() < 0.25:
        pixels += random.uniform(0, 0.02) * random.standard_normal((SIDE, SIDE, 1), np.float32)
    quality = cv2.IMWRITE_JPEG_QUALITY, int(random.integers(30, 95))
    return cv2.imdecode(cv2.imencode(".jpg", (255 * pixels.clip(0, 1)).astype(np.uint8), quality)[1], cv2.IMREAD_COLOR)


def sheets(random: Random) -> Iterator[np.ndarray]:
    hands, things, with_people = [], [], set()
    for picture in (each for each in labels.read() if each.hands):
        with_people.add(DATA / picture.picture)
        if is_held_out(picture.picture):
            continue
        sheet, is_clip = labelled(picture), picture.picture.startswith("demonstrations")
        for hand in (each for each in picture.hands if each.skin or picture.body):  # one model alone may be wrong
            if hand.skin and hand.size > 50:  # the clips' few hands must not outnumber the photos' many
                hands += [cut_out_hand(sheet, hand)] * (1 if is_clip else 2 + 3 * (hand.size > 100))
            for _ in range(3 if is_clip else 2 if not hand.skin else 4 + 4 * (hand.size > 100)):
                shown = np.exp(random.uniform(np.log(max(12, hand.size / 5)), np.log(min(200, 3.5 * hand.size))))
                cut = crop(sheet, random, shown / hand.size, hand.points[9], turn=random.random() < 0.3 + is_clip / 3)
                if hand.skin:
                    dress(cut, cut[..., HAND if picture.body else PERSON], random)
                yield cut

    def collage(cut: np.ndarray) -> np.ndarray:
        if random.random() < 0.2:
            paste_shapes(cut, random)
        if random.random() < 0.35:
            at, scale = random.uniform(0, SIDE, 2), np.exp(random.uniform(-2, 0.4))
            paste_thing(cut, things[random.integers(len(things))], random, at, scale)
        for _ in range(random.choice(3, p=(0.25, 0.55, 0.2))):
            paste_hand(cut, hands[random.integers(len(hands))], things[random.integers(len(things))], random)
        return cut

    for folder, kind, alone in (("coco", "person", 1), ("tools", "hand", 0.15)):
        for sheet, masks in outlined(folder, kind):
            things += [cut_out_thing(sheet, mask) for mask in masks if random.random() < 2 * alone]
            for _ in range(3):
                if sheet[..., PERSON].any():
                    yield crop(sheet, random, turn=kind == "hand")
                elif things and random.random() < alone:
                    yield collage(crop(sheet, random))
    for folder, (count, sureness) in _SCENES.items():
        found = sorted({path for path in (DATA / folder).rglob("*") if path.suffix in (".jpg", ".webp")} - with_people)
        for path in np.sort(random.choice([each for each in found if not is_held_out(each.name)], count)):
            near = random.uniform(1, 3) * (random.random() < 0.3)  # as in a second look
            yield collage(crop(blank(frames_of(str(path))[0], sureness), random, near))
    for number in range(300):
        sheet, middle = simulated(number, random)
        yield crop(sheet, random, random.uniform(0.45, 1.3), middle)
