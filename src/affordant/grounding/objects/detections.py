"""The boxes or masks of a user's own detector, read and checked."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from affordant.errors import InputError, UsageError
from affordant.grounding.objects.candidates import MAX_OBJECTS
from affordant.structures.arrays import Box
from affordant.structures.mask import Mask
from affordant.structures.photo import Photo

log = logging.getLogger(__name__)

_FORMS = "N x 4 boxes in pixels, N x height x width masks, or the fields of supervision's Detections"
_FIELDS = ("xyxy", "mask", "confidence", "tracker_id", "data", "class_name")


@dataclass(frozen=True)
class Detection:
    """What is None is left to the model."""

    id: int
    box: Box
    mask: Mask | None
    score: float | None
    name: str | None


def read_detections(given: Any, photo: Photo, within: Box) -> list[Detection]:
    """In the given order, with boxes cut to `within`. Of more than `MAX_OBJECTS`, the surest or else the first stay."""
    fields = _fields(given, photo)
    boxes, masks = None if fields["xyxy"] is None else _boxes(fields["xyxy"], photo), fields["mask"]
    count = len(masks if boxes is None else boxes)
    columns = {"mask": masks, "confidence": fields["confidence"], "tracker_id": fields["tracker_id"]}
    columns["class_name"] = (fields["data"] or {}).get("class_name", fields["class_name"])
    for name, column in columns.items():
        if column is not None and _length(column) != count:
            raise UsageError(f"objects: there are {count}, and {name} must have as many values")
    scores = None if columns["confidence"] is None else _numbers(columns["confidence"], "confidence").ravel()
    if scores is not None and len(scores) != count:
        raise UsageError("objects: confidence must be one number for each")
    ids = _ids(columns["tracker_id"], count)

    kept = list(range(count)) if scores is None else np.argsort(-scores, kind="stable").tolist()
    if count > MAX_OBJECTS:
        which = "first" if scores is None else "surest"
        log.warning("%s: only the %s %d of the %d objects given are used.", photo.name, which, MAX_OBJECTS, count)
    detections = []
    for index in sorted(kept[:MAX_OBJECTS]):
        mask = None if masks is None else _mask(masks[index], photo)
        if boxes is None and mask is None:
            raise InputError(f"{photo.name}: mask {index} of the objects is empty")
        box = _cut(mask.covers if mask and boxes is None else np.asarray(boxes)[index], within)
        if box is None:
            raise InputError(f"{photo.name}: object {index} of those given lies outside {within}, which is looked at")
        kind = None if columns["class_name"] is None else columns["class_name"][index]
        score = None if scores is None else float(scores[index])
        detections.append(Detection(ids[index], box, mask, score, str(kind) if kind else None))
    return detections


def _fields(given: Any, photo: Photo) -> dict[str, Any]:
    if isinstance(given, Mapping) or hasattr(given, "xyxy"):
        fields = {
            name: given.get(name) if isinstance(given, Mapping) else getattr(given, name, None) for name in _FIELDS
        }
        if (fields["xyxy"] is None and _length(fields["mask"]) is None) or not isinstance(
            fields["data"], Mapping | None
        ):
            raise UsageError(f"objects are {_FORMS}: xyxy or mask, and perhaps confidence and data['class_name']")
        return fields
    if isinstance(given, str | bytes) or _length(given) is None:
        raise UsageError(f"objects are {_FORMS}, not {given!r:.40}; to choose by name, use the result's find()")
    # Only the first is looked at, since stacking a list of masks would copy them all.
    first = _numbers(next(iter(given)), "objects") if len(given) else np.zeros(4)
    is_one_mask = first.shape == photo.size[:1] and len(given) == photo.size[1]
    found = {"mask": [given]} if is_one_mask else {"mask" if first.ndim > 1 else "xyxy": given}
    return dict.fromkeys(_FIELDS) | found


def _length(values: Any) -> int | None:
    try:
        return len(values)
    except TypeError:
        return None


def _numbers(values: Any, name: str) -> NDArray[Any]:
    try:
        array = np.asarray(values)
    except (TypeError, ValueError, RuntimeError) as error:  # ragged, or a tensor on a GPU
        raise UsageError(f"{name} can't be read as an array: {error}") from error
    if array.dtype.kind not in "biuf" or (array.dtype.kind == "f" and not np.isfinite(array).all()):
        raise UsageError(f"{name} must be finite numbers; objects are {_FORMS}")
    return array


def _boxes(values: Any, photo: Photo) -> NDArray[np.float64]:
    boxes = _numbers(values, "boxes").astype(float)
    boxes = boxes.reshape(-1, 4) if boxes.shape == (4,) or not boxes.size else boxes
    if boxes.shape[1:] != (4,):
        raise UsageError(f"objects are {_FORMS}, not an array of shape {boxes.shape}")
    if len(wrong := boxes[(boxes[:, 2:] < boxes[:, :2]).any(axis=1)]):
        raise UsageError(f"a box is (left, top, right, bottom), not a corner and a size: {wrong[0].tolist()}")
    if 0 < boxes.max(initial=0) < 1.5 < min(photo.size) / 4:
        raise UsageError("boxes are in pixels, not fractions of the photo")
    return boxes


def _cut(box: Sequence[float], within: Box) -> Box | None:
    """Whole pixels, at least one each way."""
    (start, end), (first, last) = np.reshape(within, (2, 2)), np.rint(np.reshape(box, (2, 2)))
    first, last = np.maximum(first, start), np.minimum(np.maximum(last, first + 1), end)
    return tuple(np.hstack([first, last]).astype(int).tolist()) if (first < last).all() else None


def _mask(values: Any, photo: Photo) -> Mask | None:
    """From booleans, integers of two levels, probabilities or logits. None if it is empty."""
    array, (width, height) = _numbers(values, "masks"), photo.size
    if array.shape not in ((height, width), (1, height, width)):
        raise InputError(f"{photo.name}: a mask has the shape {array.shape}, but the upright photo {(height, width)}")
    is_probability = array.dtype.kind == "f" and array.min() >= 0
    bitmap = array > (0.5 if is_probability else 0)
    if array.dtype.kind in "iu" and (array[bitmap] != array.max()).any():
        raise UsageError("a mask has more than two levels; give one boolean mask for each object")
    return Mask.from_bitmap(bitmap.reshape(height, width)) if bitmap.any() else None


def _ids(tracker_ids: Any, count: int) -> list[int]:
    """A tracker's own, unless it has left some without."""
    ids = [] if tracker_ids is None else _numbers(tracker_ids, "tracker_id").astype(int).ravel().tolist()
    return ids if len(set(ids)) == count and min(ids, default=0) >= 0 else list(range(1, count + 1))
