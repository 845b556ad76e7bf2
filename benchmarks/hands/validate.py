"""The hand model on photos that it did not learn from. Its design is chosen on these.

cd benchmarks && python -m hands.validate
"""

from collections.abc import Callable, Iterator

import cv2
import numpy as np
from common import DATA, print_table

from affordant.interaction.hand_tracker import find_hands
from affordant.interaction.hands import HandFinder, open_fast
from affordant.runtime.compute import ONE_THREAD
from affordant.structures.boxes import intersections, ious
from affordant.structures.mask import bounds
from hands import labels
from hands.pictures import frames_of, gloves, is_held_out
from hands.sheets import outlined

Finder = Callable[[np.ndarray], np.ndarray]


def boxes_in(picture: np.ndarray, finder: Finder) -> list[np.ndarray]:
    return [hand.box for hand in find_hands(finder(picture), picture.shape[1::-1])]


def labelled_views() -> Iterator[tuple[str, np.ndarray, list[tuple[int, ...]]]]:
    """Each kind of view of a photo, with its hands' boxes."""
    for each in (each for each in labels.read() if each.hands and is_held_out(each.picture)):
        photo = frames_of(each.picture)[0]
        shape = photo.shape[:2]
        masks = [
            h.skin.bitmap(shape[::-1]) & h.beyond_wrist(shape) if h.skin else h.bones(shape, 0.16) for h in each.hands
        ]
        boxes = list(filter(None, map(bounds, masks)))
        yield "as taken", photo, boxes
        yield "a fifth of the light", cv2.imdecode(cv2.imencode(".jpg", photo // 5)[1], cv2.IMREAD_COLOR), boxes
        yield "from 1.5 times as far", np.pad(photo, ((0, shape[0] // 2), (0, shape[1] // 2), (0, 0)), "edge"), boxes
        for hand, mask in zip(each.hands, masks, strict=True):
            if hand.skin and hand.size > 70:
                left, top, right, bottom = np.add(bounds(mask), hand.size * np.array([-1, -0.2, 0.1, 0.2])).clip(0)
                window = np.s_[int(top) : int(bottom), int(left) : int(right)]
                yield "from near", photo[window], [bounds(mask[window])]


def rows(finder: Finder) -> list[tuple[str, str]]:
    overlaps: dict[str, list[float]] = {}
    for view, picture, boxes in labelled_views():
        overlaps.setdefault(view, []).extend(ious(boxes, boxes_in(picture, finder)).max(axis=1, initial=0))
    table = [
        (f"boxes at IoU 0.5, {view}", f"{np.mean(np.array(e) >= 0.5):.0%} of {len(e)}") for view, e in overlaps.items()
    ]
    on = [intersections((x, y, x + 1, y + 1), boxes_in(frames_of(name)[0], finder)).any() for name, x, y in gloves()]
    empty = [
        (255 * sheet[..., :3]).astype(np.uint8)
        for sheet, _ in outlined("coco", "person", "val")
        if not sheet[..., 3].any()
    ]
    empty += [
        frames_of(str(path))[0] for path in sorted(DATA.glob("things/nothing_to_use/*")) if is_held_out(path.name)
    ]
    empty += [frames_of(str(path))[0] for path in sorted(DATA.glob("handles/images/*")) if is_held_out(path.name)]
    false = sum(bool(boxes_in(each, finder)) for each in empty)
    return [
        *table,
        ("real gloves in a hand's box", f"{sum(on)} of {len(on)}"),
        ("photos of things with a hand found", f"{false} of {len(empty)}"),
    ]


if __name__ == "__main__":
    print_table(("", ""), rows(HandFinder(open_fast(ONE_THREAD)[1], ONE_THREAD)))
