"""DINOv2 as an ONNX graph, straight from its weights and without PyTorch. Every back end runs this one description."""

from collections.abc import Mapping, Sequence

import numpy as np

from affordant.runtime.compute import Precision
from affordant.runtime.graphs import Value, op
from affordant.runtime.preprocessing import IMAGENET_MEAN, IMAGENET_STD, MAX_INPUT_SIZE, PATCH, TOKEN_STEP
from affordant.runtime.transformer import TransformerGraph
from affordant.structures.arrays import Floats, resize_map


class VitGraph(TransformerGraph):
    """`image` (pictures x height x width x 3, RGB uint8) -> `features` (pictures x tokens x channels, int8).

    The tokens are the class token, four registers and the patches, row by row. Their channels are the normalised
    outputs of the `taps` blocks, side by side, in steps of TOKEN_STEP.
    """

    def __init__(
        self, weights: Mapping[str, Floats], taps: Sequence[int], precision: Precision, portable: bool
    ) -> None:
        super().__init__("dinov2", weights, precision, portable)
        tokens = self._embed(self._graph.input("image", np.uint8, ("pictures", "height", "width", 3)))
        tokens = tokens.astype(self._float)
        tapped = []
        for index in range(max(taps)):
            tokens = self._block(tokens, index)
            if index + 1 in taps:
                unit = op("LayerNormalization", tokens.astype(np.float32), np.ones(self._width), epsilon=1e-6)
                tapped.append(op("QuantizeLinear", unit, TOKEN_STEP, np.int8(0)))
        self._graph.output("features", op("Concat", *tapped, axis=2), ("pictures", "tokens", self._width * len(taps)))

    def _embed(self, image: Value) -> Value:
        rows, columns = image.size(1) / PATCH, image.size(2) / PATCH
        patches = image.reshape(0, rows, PATCH, columns, PATCH * 3).transpose(0, 1, 3, 2, 4)
        # The colour normalisation folds into the projection. Centred pixels lose nothing in bfloat16's sums.
        pixels = patches.reshape(0, -1, 3 * PATCH**2).astype(np.float32) - 128
        kernel = self._weights["patch_embed.proj.weight"].transpose(2, 3, 1, 0) / IMAGENET_STD[:, None]
        bias = self._weights["patch_embed.proj.bias"] + (kernel * (128 - IMAGENET_MEAN[:, None])).sum(axis=(0, 1, 2))
        placed = pixels @ kernel.reshape(-1, self._width) + self._positions(rows, columns, bias)
        whole = np.concatenate([self._weights["cls_token"], self._weights["reg_token"]], axis=1)
        return op("Concat", op("Expand", whole, self._graph.vector(image.size(0), 1, 1)), placed, axis=1)

    def _positions(self, rows: Value, columns: Value, bias: Floats) -> Value:
        """The learnt grid, resized. Runtimes disagree on antialiased bicubic, so each length has its matrix."""
        learnt = self._weights["pos_embed"][0] + bias
        side = round(len(learnt) ** 0.5)
        identity, lengths = np.eye(side, dtype=np.float32), range(1, MAX_INPUT_SIZE // PATCH + 1)
        table = self._graph.constant(np.vstack([resize_map(identity, (side, n), cubic=True) for n in lengths]))
        down, across = (table.slice(0, n * (n - 1) / 2, n * (n + 1) / 2) for n in (rows, columns))
        return (across @ (down @ learnt.reshape(side, -1)).reshape(-1, side, self._width)).reshape(1, -1, self._width)
