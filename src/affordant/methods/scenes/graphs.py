"""The heads as the ONNX graphs of a model folder, with all that picks objects and shapes their maps."""

import math

import numpy as np
import onnx
import torch
from onnx import helper, numpy_helper
from torch import Tensor, nn
from torch.export import Dim
from torch.nn import functional

from affordant.datasets.kinds import UNNAMED, Kinds
from affordant.grounding.heat import overlaps
from affordant.grounding.objects.candidates import MAX_OBJECTS
from affordant.grounding.objects.ranking import NAME_LEVEL, NAME_POWER
from affordant.methods.base.maps import LEAST_LOGIT, PLATEAU
from affordant.methods.scenes.heads import Decoder, Detector, crop
from affordant.methods.scenes.rims import Rims
from affordant.methods.scenes.survey import Survey
from affordant.runtime.folder import DECODER_FILE, DETECTOR_FILE, NETWORK_FILE
from affordant.runtime.graphs import END, Graph, Value, chain, op
from affordant.runtime.preprocessing import MAX_INPUT_SIZE, PATCH, TOKEN_STEP, WHOLE_PHOTO_TOKENS
from affordant.training.export import export_onnx

_LEAST_PRIOR = 0.3  # of the detector's boxes that the decoder is given,
_PRIOR_OVERLAP = 0.55  # and the most that two of those overlap
_VOTING_OVERLAP, _VOTING_REACH = 0.5, 0.02
# A box is an object from this rank, in which the prior has this share: on new photos the decoder doubts too much.
_LEAST_RANK, _PRIOR_SHARE, _LEAST_OBJECTNESS = 0.36, 0.75, 0.08
_FAINT_RANK = 0.55  # under this, a box on another object is a piece of it, such as a print
_SAME_BOX = 0.75  # from this IoU, two boxes are one object
_SAME_MASK = 0.6  # likewise, the share of the smaller mask that lies in the larger
_LIKE_NAME, _LIKE_SIZE = 0.2, 0.4  # the chance that two names are the same, and the share of the larger mask
_SOME_PIXELS = 0.3  # of its mask, that a box must share with the same box to be its repeat
_COMMON_GRID = 96
_HALVED_FROM = 2000  # weights in a tensor
# A part's height is multiplied by the survey's heat on it, raised by this floor and to this power.
_SURVEY_FLOOR, _SURVEY_POWER = 0.01, 0.9


@torch.no_grad()
def head_graphs(detector: Detector, decoder: Decoder, survey: Survey, kinds: Kinds) -> dict[str, bytes]:
    """By file name. They take a picture of any size in whole patches, and any number of boxes."""
    rows, columns = (Dim(name, min=2, max=MAX_INPUT_SIZE // PATCH) for name in ("rows", "columns"))
    image, in_pixels = torch.zeros(1, 5 * PATCH, 7 * PATCH, 3, dtype=torch.uint8), {1: PATCH * rows, 2: PATCH * columns}
    channels = detector.patches.in_features
    inputs = {"image": image, "patches": torch.zeros(1, 5, 7, channels), "whole": torch.zeros(1, channels)}
    outputs = ("hidden", "fine", "survey", "cell_boxes", "cell_priors")
    dense = export_onnx(
        _Detecting(detector, survey),
        inputs,
        (*outputs, "centres"),
        dynamic_shapes=[in_pixels, {1: rows, 2: columns}, None],
    )
    stages = {"tokens": _tokens_graph(channels), "dense": dense, "suppression": _suppression_graph()}
    first = chain(stages, (*outputs, "boxes", "priors"))

    hidden, fine, surveyed, *_ = _Detecting(detector, survey)(*inputs.values())
    inputs = {"image": image, "hidden": hidden, "fine": fine, "survey": surveyed}
    inputs |= {"boxes": torch.rand(3, 4), "priors": torch.ones(3)}
    count, in_cells = Dim("boxes"), {1: 2 * rows, 2: 2 * columns}
    shapes = [in_pixels, {1: rows, 2: columns}, in_cells, in_cells, {0: count}, {0: count}]
    names = ("maps", "evidence", "new_boxes", "windows", "scores", "names", "masks", "heights", "ranks")
    decoding = _Decoding(decoder, kinds)
    second = export_onnx(decoding, inputs, names, dynamic_shapes=shapes)

    decoded = dict(zip((name.removeprefix("new_") for name in names), decoding(*inputs.values()), strict=True))
    chosen = (*(f"new_{name}" for name in list(decoded)[:-2]), "kept")
    third = export_onnx(_Choosing(), decoded, chosen, dynamic_shapes=[{0: count}] * len(decoded))
    return {DETECTOR_FILE: _for_storage(first), DECODER_FILE: _for_storage(second), NETWORK_FILE: _for_storage(third)}


def _tokens_graph(channels: int) -> onnx.ModelProto:
    graph = Graph("tokens")
    image = graph.input("image", np.uint8, (1, "height", "width", 3))
    tokens = graph.input("features", np.int8, (1, "tokens", channels)).astype(np.float32) * TOKEN_STEP
    patches = tokens.slice(1, WHOLE_PHOTO_TOKENS).reshape(1, image.size(1) / PATCH, -1, channels)
    graph.output("patches", patches, (1, None, None, channels))
    graph.output("whole", tokens.slice(1, 0, 1).reshape(1, -1), (1, channels))
    return graph.model()


def _suppression_graph() -> onnx.ModelProto:
    """The best cells' boxes, without repeats. There is always one, for the best guess at each action."""
    graph = Graph("suppression")
    boxes, priors = (
        graph.input("cell_boxes", np.float32, ("cells", 4)),
        graph.input("cell_priors", np.float32, ("cells",)),
    )
    centres = graph.input("centres", np.float32, ("cells", 4))
    least = op("Min", priors.reduce("Max", 0) * 0.9, _LEAST_PRIOR)
    cells = _suppressed(boxes, priors, 2 * MAX_OBJECTS, least)
    voted, priors = _voted(op("Gather", boxes, cells), boxes, priors, centres), op("Gather", priors, cells)
    apart = _suppressed(voted, priors, MAX_OBJECTS, least)  # voting draws a large object's boxes together
    graph.output("boxes", op("Gather", voted, apart), ("boxes", 4))
    graph.output("priors", op("Gather", priors, apart), ("boxes",))
    return graph.model()


def _suppressed(boxes: Value, priors: Value, most: int, least: Value) -> Value:
    """The indices of those that stay, best first."""
    chosen = op("NonMaxSuppression", boxes.reshape(1, -1, 4), priors.reshape(1, 1, -1), [most], [_PRIOR_OVERLAP], least)
    return chosen.slice(1, 2).reshape(-1)


def _voted(chosen: Value, boxes: Value, priors: Value, centres: Value) -> Value:
    """Each edge as a mean over the cells that agree on the box. A cell knows best the edges that are near it."""
    shared, own, theirs = overlaps(chosen, boxes)
    agree = op("GreaterOrEqual", shared, _VOTING_OVERLAP * (own + theirs - shared)).astype(np.float32)
    weights = priors.reshape(-1, 1) / (_VOTING_REACH + op("Abs", boxes - centres))
    weights *= weights
    return agree @ (weights * boxes) / (agree @ weights)


class _Detecting(nn.Module):
    def __init__(self, detector: Detector, survey: Survey) -> None:
        super().__init__()
        self.detector, self.survey = detector, survey

    def forward(self, image: Tensor, patches: Tensor, whole: Tensor) -> tuple[Tensor, ...]:
        hidden, fine, fits, boxes, _ = self.detector(image.float(), patches, whole)
        y, x = torch.meshgrid(*((torch.arange(n) + 0.5) / n for n in fine.shape[1:3]), indexing="ij")
        centres = torch.stack([x, y, x, y], dim=2).flatten(0, 1)
        surveyed = self.survey(patches, whole)
        surveyed = (surveyed - surveyed.amax((1, 2), keepdim=True)).clamp(min=LEAST_LOGIT).exp()
        return hidden, fine, surveyed, boxes[0].clamp(0, 1), fits[0].clamp(min=-12).sigmoid(), centres


class _Decoding(nn.Module):
    def __init__(self, decoder: Decoder, kinds: Kinds) -> None:
        super().__init__()
        self.decoder, every = decoder, (UNNAMED, *kinds.named)
        doubtful = [[kind.actions.get(action) == () for action in kinds.actions] for kind in every]
        self.doubtful = nn.Buffer(torch.tensor(doubtful).float())
        self.rims = Rims(kinds, 4 * decoder.grid)

    def forward(
        self, image: Tensor, hidden: Tensor, fine: Tensor, survey: Tensor, boxes: Tensor, priors: Tensor
    ) -> tuple[Tensor, ...]:
        judged = self.decoder(hidden, boxes[None])
        names, corrected, windows = judged.names[0].softmax(1).roll(1, 1), judged.boxes[0], judged.windows[0]
        logits = self.decoder.maps(image.float(), fine, judged.tokens, judged.windows)
        masks, side = logits[:, 0].sigmoid(), logits.shape[2]
        # A place is on its own object, even where the box holds others too.
        places = logits[:, 1:] + (masks[:, None] / 0.4).clamp(1e-3, 1.0).log()
        peaks = places.amax((2, 3), keepdim=True)
        maps, heights = self.rims((places - (peaks + math.log(PLATEAU))).clamp(LEAST_LOGIT, 0).exp(), masks, names)
        # Its height says how plainly the part is seen, and how likely it is the one that is meant.
        under = maps[:, :, 2:side:4, 2:side:4] * crop(survey, judged.windows, self.decoder.grid)[0].permute(0, 3, 1, 2)
        meant = ((under.amax((2, 3), keepdim=True) + _SURVEY_FLOOR) / (1 + _SURVEY_FLOOR)) ** _SURVEY_POWER
        heights = heights * meant * peaks.clamp(min=-8).sigmoid()

        objectness = judged.objectness[0].sigmoid()
        scores, ranks = (priors * objectness).sqrt(), priors**_PRIOR_SHARE * objectness ** (1 - _PRIOR_SHARE)
        # What is doubtful for a kind was never taught, so neither its logit nor its map means anything.
        offers = (judged.offers[0].sigmoid() * (1 - names @ self.doubtful)).clamp(1e-5, 1 - 1e-5)
        # With no name and no use, it is a piece of table or wall.
        matters = (scores * names[:, 1:].amax(1) ** NAME_POWER > NAME_LEVEL) | (offers.amax(1) > 0.5)
        ranks = ranks * (matters & (objectness > _LEAST_OBJECTNESS))
        # On new photos a sure object's offer with a logit of -1 is right as often as not.
        offer_logits = offers.log() - (1 - offers).log() + (3 * (scores[:, None] - 0.45)).clamp(0.0, 1.0)
        return maps, offer_logits, corrected, windows, scores, names, masks, heights, ranks


class _Choosing(nn.Module):
    """All that needs every box at once. Taught actions are further stages of its graph, so the rest passes through."""

    def forward(
        self,
        maps: Tensor,
        offer_logits: Tensor,
        boxes: Tensor,
        windows: Tensor,
        scores: Tensor,
        names: Tensor,
        masks: Tensor,
        heights: Tensor,
        ranks: Tensor,
    ) -> tuple[Tensor, ...]:
        unchanged = (each.clone() for each in (offer_logits, boxes, windows, scores, names, masks))
        return maps * heights, *unchanged, _kept(boxes, ranks, _pasted(masks, windows), names)


def _pasted(masks: Tensor, windows: Tensor) -> Tensor:
    """K masks on one grid over the picture, each flattened."""
    side, places = masks.shape[1], (torch.arange(_COMMON_GRID) + 0.5) / _COMMON_GRID
    across, down = (
        functional.relu(1 - (((places - start) / (end - start) * side)[..., None] - torch.arange(side) - 0.5).abs())
        for start, end in ((windows[:, 0:1], windows[:, 2:3]), (windows[:, 1:2], windows[:, 3:4]))
    )
    return (down @ masks @ across.transpose(1, 2) > 0.5).float().flatten(1)


def _kept(boxes: Tensor, ranks: Tensor, masks: Tensor, names: Tensor) -> Tensor:
    """Those that are sure enough, unless a surer one has the same box, or the same pixels and a like name or size."""
    one, other = boxes[:, None], boxes[None]
    shared = (
        (torch.minimum(one[..., 2:], other[..., 2:]) - torch.maximum(one[..., :2], other[..., :2])).clamp(min=0).prod(2)
    )
    areas = (boxes[:, 2:] - boxes[:, :2]).prod(1)
    pixels, sizes = masks @ masks.T, masks.sum(1) + 1
    inside = pixels > _SAME_MASK * torch.minimum(sizes[:, None], sizes)
    alike = (
        (names @ names.T > _LIKE_NAME)
        | (pixels > _LIKE_SIZE * torch.maximum(sizes[:, None], sizes))
        | (ranks < _FAINT_RANK)
    )
    same_box = (shared > _SAME_BOX * (areas[:, None] + areas - shared)) & (pixels + 1 > _SOME_PIXELS * sizes)
    is_same = same_box | (inside & alike)
    return (ranks > _LEAST_RANK) & ((is_same & (ranks[:, None] > ranks)).float().amax(0) < 0.5)


def _for_storage(model: onnx.ModelProto) -> bytes:
    """Large weights are stored as float16, and are float32 again once the graph is loaded. Integers fit 32 bits."""
    casts = []
    for tensor in model.graph.initializer:
        if tensor.data_type == onnx.TensorProto.INT64:  # PyTorch ends an open slice at the largest
            tensor.CopyFrom(
                numpy_helper.from_array(np.asarray(numpy_helper.to_array(tensor).clip(max=END)), tensor.name)
            )
        elif tensor.data_type == onnx.TensorProto.FLOAT and np.prod(tensor.dims) > _HALVED_FROM:
            name = tensor.name
            tensor.CopyFrom(numpy_helper.from_array(numpy_helper.to_array(tensor).astype(np.float16), f"{name}/half"))
            casts.append(helper.make_node("Cast", [tensor.name], [name], to=onnx.TensorProto.FLOAT))
    nodes = [*casts, *model.graph.node]
    model.graph.ClearField("node")
    model.graph.node.extend(nodes)
    return model.SerializeToString()
