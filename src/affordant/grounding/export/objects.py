"""The stages before and after a model that knows objects: its looks, and `objects/assembly.py` as a graph."""

import numpy as np
import onnx

from affordant.grounding import heat
from affordant.grounding.export.resizing import resize
from affordant.grounding.export.results import find_peaks
from affordant.grounding.objects import ranking
from affordant.grounding.objects.candidates import CLEAR_PRIOR, CLOSE_UP_BOXES, CLOSE_UP_SIDE, longest_side
from affordant.runtime.folder import ModelConfig
from affordant.runtime.graphs import Graph, Shape, Value, op
from affordant.runtime.preprocessing import PATCH
from affordant.structures.affordance import SURVEY_HEAT, SURVEY_LEVEL, SURVEY_SOFTENING

OBJECT_OUTPUTS = tuple(
    f"object_{name}" for name in ("boxes", "scores", "names", "points", "offers", "masks", "windows")
)
_CELLS_A_PATCH = 3  # along a side of the whole photo's maps


def look_graph(patches: int, glance: int | None = None) -> onnx.ModelProto:
    """The `photo` resized as `look_size` has it. After a `glance` that shows a close-up, that look is repeated."""
    graph = Graph("look")
    photo = graph.input("photo" if glance else "image", np.uint8, ("height", "width", 3))
    count, most = graph.constant([patches], np.float32), graph.constant([longest_side(patches)], np.float32)
    if glance:
        boxes, priors = graph.input("boxes", np.float32, (None, 4)), graph.input("priors", np.float32, (None,))
        sides, is_clear = (
            (boxes.slice(1, 2) - boxes.slice(1, 0, 2)).reduce("Max", 1, keepdims=False),
            op("Greater", priors, CLEAR_PRIOR),
        )
        longest, clear = (
            op("Where", is_clear, sides, 0.0).reduce("Max", 0),
            is_clear.astype(np.float32).reduce("Sum", 0),
        )
        is_close_up = op("And", op("Less", clear, CLOSE_UP_BOXES + 0.5), op("Greater", longest, CLOSE_UP_SIDE))
        count, most = (
            op("Where", is_close_up, float(glance), count),
            op("Where", is_close_up, float(longest_side(glance)), most),
        )
    else:
        graph.output("photo", photo, ("height", "width", 3))
        graph.output("photo_size", graph.vector(photo.size(1), photo.size(0)), (2,))
    tallness = photo.size(0).astype(np.float32) / photo.size(1).astype(np.float32)
    rows = op("Min", op("Max", op("Round", op("Sqrt", count * tallness)), 2.0), most)
    columns = op("Min", op("Max", op("Round", count / rows), 2.0), most)
    height, width = (each.astype(np.int64) * PATCH for each in (rows, columns))
    graph.output("new_image", resize(photo, height, width).reshape(1, height, width, 3), (1, None, None, 3))
    return graph.model()


def joining_graph(config: ModelConfig) -> onnx.ModelProto:
    """The whole photo's results, and each object's, best first."""
    graph, calibration = Graph("joining"), config.calibration

    image, size = graph.input("image", np.uint8, (1, None, None, 3)), graph.input("photo_size", np.int64, (2,))
    boxes, windows, names, masks = heat.float_inputs(graph, boxes=2, windows=2, names=2, masks=3)
    maps, logits, sureness, survey = heat.float_inputs(graph, maps=4, evidence=2, scores=1, survey=4)
    sureness, is_kept = sureness.reshape(-1, 1), graph.input("kept", bool, (None,))
    heights = op("Max", maps.reduce("Max", 2, 3), ranking.TINY)
    maps, is_object = maps / heights, is_kept.reshape(-1, 1)
    scores = op("Sigmoid", logits * calibration.slope + calibration.offset)
    thresholds = [-1.0 if label in config.zero_shot else calibration.threshold for label in config.labels]
    offers = op("And", is_object, op("Greater", scores, thresholds))

    starts, ends = boxes.slice(1, 0, 2), boxes.slice(1, 2)
    centres, area = (starts + ends) / 2 - 0.5, op("Relu", ends - starts).reduce("Prod", 1)
    ranks = op("Pow", sureness + ranking.TINY, 2.0) * op("Pow", area + ranking.TINY, ranking.SIZE_POWER)
    ranks *= op("Exp", -ranking.CENTRE_PULL * (centres * centres).reduce("Sum", 1))
    spread = maps.reduce("Mean", 2, 3, keepdims=False) / (masks.reduce("Mean", 1, 2).reshape(-1, 1) + 1e-3)
    ranks *= (1 - ranking.UNNAMED_COST * names.slice(1, 0, 1)) * (1 - ranking.SPREAD_COST * op("Min", spread, 1.0))
    ranks *= heights.reshape(0, 0) * (scores + ranking.TINY)
    best_offer = op("Where", offers, ranks, 0.0).reduce("Max", 0)
    present = op("Greater", best_offer, 0.0)
    others = op(
        "Min", op("Where", is_object, ranks, ranks * ranking.UNKEPT_SHARE), ranking.OUTRANKED_SHARE * best_offer
    )
    weights = op("Where", op("And", present, op("Not", offers)), others, ranks)
    weights /= weights.reduce("Max", 0)

    def in_pixels(peaks: Value, covers: Value) -> Value:
        places = covers.slice(-1, 0, 2) + peaks * (covers.slice(-1, 2) - covers.slice(-1, 0, 2))
        return op("Min", op("Floor", places * size.astype(np.float32)).astype(np.int64), size - 1)

    best, count, side = op("ArgMax", weights, axis=0, keepdims=False), len(config.labels), maps.size(2)
    best_maps = op("Gather", maps.reshape(-1, side, side), best * count + np.arange(count))
    overall = op("Where", is_object, scores, scores * op("Min", sureness, ranking.MOST_UNKEPT_SCORE))
    graph.output("points", in_pixels(find_peaks(best_maps), op("Gather", windows, best)), ("actions", 2))
    graph.output("new_scores", overall.reduce("Max", 0, keepdims=False), ("actions",))
    graph.output("present", present.reshape(-1), ("actions",))
    down, across = (_paster(windows, 1 - axis, image.size(1 + axis) / PATCH * _CELLS_A_PATCH, side) for axis in (0, 1))
    pasted = down @ (maps * weights.reshape(0, 0, 1, 1)) @ across.transpose(0, 1, 3, 2)
    joined = pasted.reduce("Max", 0, keepdims=False)
    joined = op("Max", joined, _surveyed(survey, joined, config))
    graph.output("new_maps", heat.scaled_maps(joined), ("actions", None, None))

    # The best box is always worked on and is cut off afterwards, since not every runtime takes empty arrays.
    kept = is_kept.astype(np.float32)
    found = kept.reduce("Sum", 0).astype(np.int64)
    _, order = graph.node("TopK", [sureness.reshape(-1) + kept, op("Max", found, 1)], 2)
    own_maps, own_windows = op("Gather", maps, order), op("Gather", windows, order)
    is_named = op("Greater", sureness * op("Pow", names.reduce("Max", 1), ranking.NAME_POWER), ranking.NAME_LEVEL)
    numbers = op("ArgMax", names, axis=1) * is_named.astype(np.int64) - 1
    scale = op("Concat", size, size, axis=0).astype(np.float32)
    peaks = find_peaks(own_maps.reshape(-1, side, side)).reshape(-1, count, 2)
    outputs: list[tuple[Value, Shape]] = [
        (op("Gather", boxes, order) * scale, (4,)),
        (op("Gather", sureness.reshape(-1), order), ()),
        (op("Gather", numbers.reshape(-1), order), ()),
        (in_pixels(peaks, own_windows.reshape(-1, 1, 4)), ("actions", 2)),
        (op("Gather", scores, order), ("actions",)),
        (op("Gather", masks, order), (None, None)),
        (own_windows * scale, (4,)),
    ]
    for name, (values, shape) in zip(OBJECT_OUTPUTS, outputs, strict=True):
        graph.output(name, values.slice(0, 0, found), ("objects", *shape))
    return graph.model()


def _surveyed(survey: Value, like: Value, config: ModelConfig) -> Value:
    """The survey's heat as `Joined` adds it, in the shape of `like`."""
    taught = {each.action for each in config.teaching.actions} if config.teaching else set()
    is_own = np.array([label not in (*taught, *config.zero_shot) for label in config.labels])
    own = op("Gather", op("Squeeze", survey, [0]).transpose(2, 0, 1), np.arange(len(is_own)) * is_own)
    density = op("Pow", own, SURVEY_SOFTENING)
    levels = op("Min", SURVEY_HEAT * is_own.reshape(-1, 1, 1) / density.reduce("Mean", 1, 2) * density, SURVEY_LEVEL)
    down, across = (heat.enlarger(levels.size(axis), like.size(axis)) for axis in (1, 2))
    return down @ levels @ across.transpose(1, 0)


def _paster(windows: Value, axis: int, cells: Value, side: Value) -> Value:
    """K x 1 x cells x side: along one axis, from each box's map to the whole photo's. Smoothed where it shrinks."""
    start, end = (windows.slice(1, at, at + 1).reshape(-1, 1, 1, 1) for at in (axis, axis + 2))
    sources, targets = start + heat.middles(side) * (end - start), heat.middles(cells).reshape(-1, 1)
    step = (end - start) / side.astype(np.float32)
    reach = op("Max", step, 1 / cells.astype(np.float32))
    return op("Relu", 1 - op("Abs", targets - sources) / reach) * step / reach
