"""Taught names of objects: their examples, and the ONNX stage that gives a name to what looks like those."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import onnx
from numpy.typing import NDArray

from affordant.grounding.box_heat import Boxes
from affordant.grounding.few_shot.box_graph import BoxFitted, describe
from affordant.grounding.few_shot.fingerprint import find_photo
from affordant.grounding.few_shot.support import Encoded
from affordant.grounding.heat import overlaps
from affordant.grounding.objects.ranking import NAME_LEVEL
from affordant.io.annotations.shapes import Annotation
from affordant.runtime.folder import ModelConfig
from affordant.runtime.graphs import op
from affordant.structures.arrays import Floats
from affordant.structures.vocabulary import with_names

SAME_OBJECT = 0.5  # the IoU of two boxes
SURE = NAME_LEVEL + 0.05  # the least score of an object with a taught name
_LEAST_SCORE = 0.15  # of a box that becomes an object because it has a taught name
_SLACK, _MOST_LEVEL = 0.2, 0.8  # see `name_level`


class Exemplars(NamedTuple):
    """What is kept of one photo for a name: a row for each view of each object."""

    fingerprint: Floats  # of the photo
    digest: NDArray[np.uint8]  # of the annotation
    appearances: Floats  # rows x channels, and
    kinds: Floats  # rows x (1 + the base's names), as `describe` gives them
    has_name: NDArray[np.bool_]  # rows; the others are the photo's other objects
    is_missed: NDArray[np.bool_]  # rows: the base does not find that object in the photo


@dataclass(frozen=True, eq=False)
class NameExample:
    photo: str
    name: str
    encoded: Encoded
    annotations: Sequence[Annotation]
    boxes: Floats  # the named objects', as fractions of the photo
    exemplars: Exemplars


def including(known: Sequence[Exemplars], photos: Iterable[Exemplars]) -> list[Exemplars]:
    """A photo's annotation replaces its earlier one. The entry is the very same if that hasn't changed."""
    joined = list(known)
    for each in photos:
        index = find_photo(each.fingerprint, [old.fingerprint for old in joined])
        if index is None:
            joined.append(each)
        elif not np.array_equal(joined[index].digest, each.digest):
            joined[index] = each
    return joined


def naming_graph(sets: Mapping[str, Sequence[Exemplars]], base: ModelConfig, fitted: BoxFitted) -> onnx.ModelProto:
    """Extends `names` as `with_names` does. A box that a taught name fits has a probability of 1 for it."""
    assert base.encoder
    assert base.objects
    boxes, names = Boxes.begin("naming"), list(with_names(base.objects.names, sets))
    graph, (corners, scores, kept) = boxes.graph, boxes.judged()
    appearance, kind = (op("Squeeze", each, [1]) for each in describe(boxes, base.encoder.width))
    query, columns = op("Concat", appearance, kind, axis=1), []
    for photos in sets.values():
        rows, has_name = _rows(photos, fitted.name_kind_weight), np.hstack([each.has_name for each in photos])
        likeness = query @ rows.T - fitted.name_kind_weight
        rival = op("Where", has_name, name_level(photos, fitted), likeness).reduce("Max", 1)
        columns.append(op("Where", has_name, likeness, -1.0).reduce("Max", 1) - rival)
    margins = op("Concat", *columns, axis=1)
    best = margins.reduce("Max", 1)
    fits = op("And", op("Greater", best, 0.0), op("Greater", scores.reshape(-1, 1), _LEAST_SCORE))

    # A box that the base was unsure of becomes an object, unless a kept or a better one overlaps it.
    rank = op("Where", kept, 9.0, op("Where", fits.reshape(-1), best.reshape(-1) + scores, -9.0))
    is_rival = op("Or", fits.reshape(-1), kept).astype(np.float32) * op("Less", rank.reshape(-1, 1), rank).astype("f4")
    shared, own, theirs = overlaps(corners, corners)
    is_piece = op("And", op("Greater", shared, 0.7 * op("Min", own, theirs)), fits.reshape(-1))
    repeats = op("Or", op("Greater", shared, SAME_OBJECT * (own + theirs - shared)), is_piece).astype(np.float32)
    is_named = op("And", fits, op("Less", (repeats * is_rival).reduce("Max", 1), 0.5))

    certain = np.eye(1 + len(names), dtype=np.float32)[[1 + names.index(name) for name in sets]]
    taught = op("Gather", graph.constant(certain), op("ArgMax", margins, axis=1, keepdims=False))
    padded = op("Pad", boxes.names, [0, 0, 0, len(names) - len(base.objects.names)])
    graph.output("new_names", op("Where", fits, taught, padded), (None, None))
    graph.output("new_scores", op("Where", is_named.reshape(-1), op("Max", scores, SURE), scores), (None,))
    graph.output("new_kept", op("Or", kept, is_named.reshape(-1)), (None,))
    return graph.model()


def _rows(photos: Sequence[Exemplars], kind_weight: float) -> Floats:
    return np.vstack([np.hstack([each.appearances, kind_weight * each.kinds]) for each in photos])


def name_level(photos: Sequence[Exemplars], fitted: BoxFitted) -> float:
    """Examples that are all alike are of one thing rather than of a kind, so a namesake must be more like them."""
    named = [_rows([each], fitted.name_kind_weight**0.5)[each.has_name] for each in photos[-50:]]
    nearest = [
        max(float((own @ other.T).max()) for other in named if other is not own) - fitted.name_kind_weight
        for own in named * (len(named) > 1)
    ]
    usual = np.median(nearest) if nearest else _MOST_LEVEL + _SLACK / 2
    return float(np.clip(usual - _SLACK, fitted.name_level, max(_MOST_LEVEL, fitted.name_level)))
