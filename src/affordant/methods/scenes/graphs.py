"""The two heads as the ONNX graphs of a model folder, with all that picks objects and shapes their maps."""

import numpy as np
import onnx
import torch
from onnx import helper, numpy_helper
from torch import Tensor, nn
from torch.export import Dim
from torch.nn import functional

from affordant.datasets.kinds import UNNAMED, Kinds
from affordant.grounding.objects.candidates import MAX_OBJECTS
from affordant.grounding.objects.ranking import NAME_LEVEL, NAME_POWER
from affordant.methods.scenes.heads import Decoder, Detector
from affordant.runtime.folder import DETECTOR_FILE, NETWORK_FILE
from affordant.runtime.graphs import Graph, Value, chain, op, ops
from affordant.runtime.preprocessing import MAX_INPUT_SIZE, PATCH, TOKEN_STEP, WHOLE_PHOTO_TOKENS
from affordant.training.export import export_onnx

LEAST_PRIOR = 0.3  # of the detector's boxes that the decoder is given,
PRIOR_OVERLAP = 0.55  # and the most that two of those overlap
_VOTING_OVERLAP, _VOTING_REACH = 0.5, 0.02
LEAST_SCORE = 0.35  # of an object
_SAME_BOX = 0.75  # from this IoU, two boxes are one object
_SAME_MASK = 0.6  # likewise, the share of the smaller mask that lies in the larger
_COMMON_GRID = 96
_PLATEAU = 0.55  # of the highest density


@torch.no_grad()
def head_graphs(detector: Detector, decoder: Decoder, kinds: Kinds) -> dict[str, bytes]:
    """By file name. Both take a picture of any size in whole patches, and any number of boxes."""
    rows, columns = (Dim(name, min=2, max=MAX_INPUT_SIZE // PATCH) for name in ("rows", "columns"))
    image, in_pixels = torch.zeros(1, 5 * PATCH, 7 * PATCH, 3, dtype=torch.uint8), {1: PATCH * rows, 2: PATCH * columns}
    channels = detector.patches.in_features
    inputs = {"image": image, "patches": torch.zeros(1, 5, 7, channels), "whole": torch.zeros(1, channels)}
    outputs = ("hidden", "fine", "cell_boxes", "cell_priors")
    dense = export_onnx(
        _Detecting(detector), inputs, (*outputs, "centres"), dynamic_shapes=[in_pixels, {1: rows, 2: columns}, None]
    )
    stages = {"tokens": _tokens_graph(channels), "dense": dense, "suppression": _suppression_graph()}
    first = chain(stages, (*outputs, "boxes", "priors"))

    hidden, fine, *_ = _Detecting(detector)(*inputs.values())
    inputs = {"image": image, "hidden": hidden, "fine": fine, "boxes": torch.rand(3, 4), "priors": torch.ones(3)}
    count = Dim("boxes")
    shapes = [in_pixels, {1: rows, 2: columns}, {1: 2 * rows, 2: 2 * columns}, {0: count}, {0: count}]
    names = ("maps", "evidence", "new_boxes", "windows", "scores", "names", "masks", "kept")
    second = export_onnx(_Decoding(decoder, kinds), inputs, names, dynamic_shapes=shapes)
    return {DETECTOR_FILE: _halved(first), NETWORK_FILE: _halved(second)}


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
    least = op("Min", priors.reduce("Max", 0) * 0.9, LEAST_PRIOR)
    cells = _suppressed(boxes, priors, 2 * MAX_OBJECTS, least)
    voted, priors = _voted(op("Gather", boxes, cells), boxes, priors, centres), op("Gather", priors, cells)
    apart = _suppressed(voted, priors, MAX_OBJECTS, least)  # voting draws a large object's boxes together
    graph.output("boxes", op("Gather", voted, apart), ("boxes", 4))
    graph.output("priors", op("Gather", priors, apart), ("boxes",))
    return graph.model()


def _suppressed(boxes: Value, priors: Value, most: int, least: Value) -> Value:
    """The indices of those that stay, best first."""
    chosen = op("NonMaxSuppression", boxes.reshape(1, -1, 4), priors.reshape(1, 1, -1), [most], [PRIOR_OVERLAP], least)
    return chosen.slice(1, 2).reshape(-1)


def _voted(chosen: Value, boxes: Value, priors: Value, centres: Value) -> Value:
    """Each edge as a mean over the cells that agree on the box. A cell knows best the edges that are near it."""
    (left, top, right, bottom), theirs = ops(4, "Split", chosen, axis=1, num_outputs=4), boxes.transpose(1, 0)
    starts_x, starts_y, ends_x, ends_y = ops(4, "Split", theirs, num_outputs=4)
    shared = op("Relu", op("Min", right, ends_x) - op("Max", left, starts_x))
    shared *= op("Relu", op("Min", bottom, ends_y) - op("Max", top, starts_y))
    union = (right - left) * (bottom - top) + (ends_x - starts_x) * (ends_y - starts_y) - shared
    agree = op("GreaterOrEqual", shared, _VOTING_OVERLAP * union).astype(np.float32)
    weights = priors.reshape(-1, 1) / (_VOTING_REACH + op("Abs", boxes - centres))
    weights *= weights
    return agree @ (weights * boxes) / (agree @ weights)


class _Detecting(nn.Module):
    def __init__(self, detector: Detector) -> None:
        super().__init__()
        self.detector = detector

    def forward(self, image: Tensor, patches: Tensor, whole: Tensor) -> tuple[Tensor, ...]:
        hidden, fine, fits, boxes, _ = self.detector(image.float(), patches, whole)
        y, x = torch.meshgrid(*((torch.arange(n) + 0.5) / n for n in fine.shape[1:3]), indexing="ij")
        centres = torch.stack([x, y, x, y], dim=2).flatten(0, 1)
        return hidden, fine, boxes[0].clamp(0, 1), fits[0].clamp(min=-12).sigmoid(), centres


class _Decoding(nn.Module):
    def __init__(self, decoder: Decoder, kinds: Kinds) -> None:
        super().__init__()
        self.decoder = decoder
        doubtful = [[kind.actions.get(action) == () for action in kinds.actions] for kind in (UNNAMED, *kinds.named)]
        self.doubtful = nn.Buffer(torch.tensor(doubtful).float())

    def forward(self, image: Tensor, hidden: Tensor, fine: Tensor, boxes: Tensor, priors: Tensor) -> tuple[Tensor, ...]:
        judged = self.decoder(hidden, boxes[None])
        logits = self.decoder.maps(image.float(), fine, judged.tokens, judged.windows)
        masks = logits[:, 0].sigmoid()
        # A place is on its own object, even where the box holds others too.
        places = logits[:, 1:] + (masks[:, None] / 0.4).clamp(1e-3, 1.0).log()
        peaks = places.amax((2, 3), keepdim=True)
        density = (places - peaks).clamp(min=-20).exp()
        # Across a part the density is a noisy plateau. Its height says how plainly the part is seen.
        maps = (density / _PLATEAU).clamp(max=1) * peaks.clamp(min=-8).sigmoid()

        names, corrected, windows = judged.names[0].softmax(1).roll(1, 1), judged.boxes[0], judged.windows[0]
        scores = (priors * judged.objectness[0].sigmoid()).sqrt()
        # What is doubtful for a kind was never taught, so neither its logit nor its map means anything.
        offers = (judged.offers[0].sigmoid() * (1 - names @ self.doubtful)).clamp(1e-5, 1 - 1e-5)
        # With no name and no use, it is a piece of table or wall.
        matters = (scores * names[:, 1:].amax(1) ** NAME_POWER > NAME_LEVEL) | (offers.amax(1) > 0.5)
        kept = _kept(corrected, scores * matters.float(), _pasted(masks, windows), names)
        return maps, offers.log() - (1 - offers).log(), corrected, windows, scores, names, masks, kept


def _pasted(masks: Tensor, windows: Tensor) -> Tensor:
    """K masks on one grid over the picture, each flattened."""
    side, places = masks.shape[1], (torch.arange(_COMMON_GRID) + 0.5) / _COMMON_GRID
    across, down = (
        functional.relu(1 - (((places - start) / (end - start) * side)[..., None] - torch.arange(side) - 0.5).abs())
        for start, end in ((windows[:, 0:1], windows[:, 2:3]), (windows[:, 1:2], windows[:, 3:4]))
    )
    return (down @ masks @ across.transpose(1, 2) > 0.5).float().flatten(1)


def _kept(boxes: Tensor, scores: Tensor, masks: Tensor, names: Tensor) -> Tensor:
    """Those that are sure enough, unless a surer one has the same box, or the same pixels and a like name or size."""
    one, other = boxes[:, None], boxes[None]
    shared = (
        (torch.minimum(one[..., 2:], other[..., 2:]) - torch.maximum(one[..., :2], other[..., :2])).clamp(min=0).prod(2)
    )
    areas = (boxes[:, 2:] - boxes[:, :2]).prod(1)
    pixels, sizes = masks @ masks.T, masks.sum(1) + 1
    inside = pixels > _SAME_MASK * torch.minimum(sizes[:, None], sizes)
    alike = (names @ names.T > 0.2) | (pixels > 0.4 * torch.maximum(sizes[:, None], sizes))
    is_same = (shared > _SAME_BOX * (areas[:, None] + areas - shared)) & (pixels + 1 > 0.3 * sizes) | inside & alike
    return (scores > LEAST_SCORE) & ((is_same & (scores[:, None] > scores)).float().amax(0) < 0.5)


def _halved(model: onnx.ModelProto) -> bytes:
    """Large weights are stored as float16, and are float32 again once the graph is loaded."""
    casts = []
    for tensor in model.graph.initializer:
        if tensor.data_type == onnx.TensorProto.FLOAT and np.prod(tensor.dims) > 2000:
            name = tensor.name
            tensor.CopyFrom(numpy_helper.from_array(numpy_helper.to_array(tensor).astype(np.float16), f"{name}/half"))
            casts.append(helper.make_node("Cast", [tensor.name], [name], to=onnx.TensorProto.FLOAT))
    nodes = [*casts, *model.graph.node]
    model.graph.ClearField("node")
    model.graph.node.extend(nodes)
    return model.SerializeToString()
