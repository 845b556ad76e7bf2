"""Builds DINOv2's ONNX graph straight from its published weights, in int8 or float, without PyTorch.

The int8 graph differs from stock dynamic quantisation in three ways:
- Weights stay within +-64. CPUs without VNNI add pairs of u8 x s8 products in 16 bits, and
  2 * 255 * 64 is the most that can't saturate.
- A few channels of DINOv2's activations are far larger than the rest and would use up the 8-bit range. Each
  channel is rescaled, and the next layer's weights take the inverse (SmoothQuant, Xiao et al., 2023).
- It takes one photo, so no photo's activation scale depends on another's.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from affordant.runtime.preprocessing import IMAGENET_MEAN, IMAGENET_STD, PATCH, TOKEN_STEP
from affordant.structures.arrays import Floats, resize_map

WEIGHT_LIMIT = 64
_HEAD_WIDTH = 64
_MICROSOFT = "com.microsoft"


class VitGraph:
    """`image` (size x size x 3, RGB uint8) -> `tokens` (1 x tokens x channels, int8 in steps of TOKEN_STEP).

    The tokens are the class token, four registers and the patches, row by row. Their channels are the
    normalised outputs of the `taps` blocks, side by side. `ranges` gives each linear layer's largest input by
    channel; without it the graph is float32, or with `half` float16. A `portable` float graph has only
    standard operators.
    """

    def __init__(
        self,
        weights: Mapping[str, Floats],
        size: int,
        taps: Sequence[int],
        ranges: Mapping[str, Floats] | None,
        half: bool = False,
        portable: bool = False,
    ) -> None:
        self._portable = portable and ranges is None
        self._halves: set[str] = set()  # the tensors that are float16
        self._weights, self._size, self._ranges = weights, size, ranges
        self._width = weights["cls_token"].shape[-1]
        self._nodes: list[Any] = []
        self._constants: list[Any] = []
        self.layer_inputs: dict[str, str] = {}  # layer name -> tensor name, for measuring `ranges`

        tokens = self._embed()
        tokens = self._op("Cast", tokens, to=TensorProto.FLOAT16) if half else tokens
        tapped = []
        for index in range(max(taps)):
            tokens = self._op("Add", tokens, self._attention(tokens, f"blocks.{index}"))
            tokens = self._op("Add", tokens, self._mlp(tokens, f"blocks.{index}"))
            if index + 1 in taps:
                tap = self._op("Cast", tokens, to=TensorProto.FLOAT) if half else tokens
                unit = self._op("LayerNormalization", tap, np.ones(self._width, np.float32), epsilon=1e-6)
                tapped.append(self._op("QuantizeLinear", unit, np.float32(TOKEN_STEP), np.int8(0)))
        self._nodes.append(helper.make_node("Concat", tapped, ["tokens"], axis=2))

    def serialise(self, float_outputs: Sequence[str] = ()) -> bytes:
        image = helper.make_tensor_value_info("image", TensorProto.UINT8, [self._size, self._size, 3])
        outputs = [helper.make_tensor_value_info("tokens", TensorProto.INT8, [1, "tokens", "channels"])]
        outputs += [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in float_outputs]
        graph = helper.make_graph(self._nodes, "dinov2", [image], outputs, self._constants)
        opsets = [helper.make_opsetid("", 18), helper.make_opsetid(_MICROSOFT, 1)][: 1 if self._portable else 2]
        return helper.make_model(graph, opset_imports=opsets, ir_version=10).SerializeToString()

    def _embed(self) -> str:
        grid = self._size // PATCH
        rows = self._op("Reshape", "image", np.array([grid, PATCH, grid, PATCH * 3], np.int64))
        patches = self._op("Transpose", rows, perm=[0, 2, 1, 3])
        patches = self._op("Reshape", patches, np.array([1, grid * grid, -1], np.int64))
        # The colour normalisation folds into the projection.
        kernel = self._weights["patch_embed.proj.weight"].transpose(2, 3, 1, 0) / IMAGENET_STD[:, None]
        bias = self._weights["patch_embed.proj.bias"] - (kernel * IMAGENET_MEAN[:, None]).sum(axis=(0, 1, 2))
        pixels = self._op("Cast", patches, to=TensorProto.FLOAT)
        projected = self._op("MatMul", pixels, kernel.reshape(-1, self._width))
        placed = self._op("Add", projected, self._positions(grid) + bias)
        return self._op("Concat", self._weights["cls_token"], self._weights["reg_token"], placed, axis=1)

    def _positions(self, grid: int) -> Floats:
        learnt = self._weights["pos_embed"][0].T
        side = round(learnt.shape[1] ** 0.5)
        planes = [resize_map(plane.reshape(side, side), (grid, grid), cubic=True).ravel() for plane in learnt]
        return np.stack(planes, axis=1)

    def _attention(self, tokens: str, block: str) -> str:
        qkv, qkv_bias, qkv_scale = self._layer(f"{block}.attn.qkv")
        out, out_bias, out_scale = self._layer(f"{block}.attn.proj", gain=f"{block}.ls1.gamma")
        # Attention is linear in the values, so they can carry the output layer's rescaling.
        value_scale = np.concatenate([np.ones(2 * self._width, np.float32), out_scale])
        qkv, qkv_bias = qkv / value_scale, qkv_bias / value_scale
        normed = self._norm(tokens, f"{block}.norm1", qkv_scale)
        attributes = {"domain": _MICROSOFT, "num_heads": self._width // _HEAD_WIDTH}
        if self._portable:
            mixed = self._plain_attention(self._linear(normed, qkv, qkv_bias))
        elif self._ranges is None:
            mixed = self._op("Attention", normed, qkv, qkv_bias, **attributes)
        else:
            levels, step, zero = self._op_with_outputs(3, "DynamicQuantizeLinear", normed)
            matrix, steps = _quantise(qkv)
            mixed = self._op("QAttention", levels, matrix, qkv_bias, step, steps, "", zero, **attributes)
        self.layer_inputs |= {f"{block}.attn.qkv": normed, f"{block}.attn.proj": mixed}
        return self._linear(mixed, out, out_bias)

    def _plain_attention(self, projected: str) -> str:
        heads = self._op("Reshape", projected, np.array([-1, 3, self._width // _HEAD_WIDTH, _HEAD_WIDTH], np.int64))
        queries, keys, values = self._op_with_outputs(
            3, "Split", self._op("Transpose", heads, perm=[1, 2, 0, 3]), num_outputs=3
        )
        scaled = self._op("Mul", queries, np.float32(_HEAD_WIDTH**-0.5))
        weights = self._op("Softmax", self._op("MatMul", scaled, self._op("Transpose", keys, perm=[0, 1, 3, 2])))
        mixed = self._op("Transpose", self._op("MatMul", weights, values), perm=[0, 2, 1, 3])
        return self._op("Reshape", mixed, np.array([1, -1, self._width], np.int64))

    def _gelu(self, values: str) -> str:
        if not self._portable:
            return self._op("Gelu", values, domain=_MICROSOFT)
        gate = self._op("Add", self._op("Erf", self._op("Div", values, np.float32(2**0.5))), np.float32(1))
        return self._op("Mul", self._op("Mul", values, gate), np.float32(0.5))

    def _mlp(self, tokens: str, block: str) -> str:
        up, up_bias, up_scale = self._layer(f"{block}.mlp.fc1")
        down, down_bias, down_scale = self._layer(f"{block}.mlp.fc2", gain=f"{block}.ls2.gamma")
        normed = self._norm(tokens, f"{block}.norm2", up_scale)
        hidden = self._gelu(self._linear(normed, up, up_bias))
        self.layer_inputs |= {f"{block}.mlp.fc1": normed, f"{block}.mlp.fc2": hidden}
        if self._ranges is not None:
            hidden = self._op("Mul", hidden, 1 / down_scale)
        return self._linear(hidden, down, down_bias)

    def _layer(self, name: str, gain: str | None = None) -> tuple[Floats, Floats, Floats]:
        """A layer's (inputs x outputs) matrix and bias, and what its input must be divided by."""
        matrix, bias = self._weights[f"{name}.weight"].T, self._weights[f"{name}.bias"]
        scale = np.ones(len(matrix), np.float32)
        if self._ranges is not None:
            weight_range = np.abs(matrix / _column_peaks(matrix)).max(axis=1)
            input_range = self._ranges[name].astype(np.float32)
            scale = np.sqrt(np.maximum(input_range, 1e-3) / np.maximum(weight_range, 1e-3))
        output_gain = self._weights[gain] if gain else np.float32(1)
        return matrix * scale[:, None] * output_gain, bias * output_gain, scale

    def _norm(self, tokens: str, name: str, scale: Floats) -> str:
        gain, bias = self._weights[f"{name}.weight"], self._weights[f"{name}.bias"]
        return self._op("LayerNormalization", tokens, gain / scale, bias / scale, epsilon=1e-6)

    def _linear(self, values: str, matrix: Floats, bias: Floats) -> str:
        if self._ranges is None:
            return self._op("Add", self._op("MatMul", values, matrix), bias)
        return self._op("DynamicQuantizeMatMul", values, *_quantise(matrix), "", bias, domain=_MICROSOFT)

    def _op(self, kind: str, *inputs: Any, **attributes: Any) -> str:
        return self._op_with_outputs(1, kind, *inputs, **attributes)[0]

    def _op_with_outputs(self, count: int, kind: str, *inputs: Any, **attributes: Any) -> list[str]:
        is_half = kind != "Cast" and isinstance(inputs[0], str) and inputs[0] in self._halves
        names = [value if isinstance(value, str) else self._constant(value, is_half) for value in inputs]
        outputs = [f"{kind}_{len(self._nodes)}_{index}" for index in range(count)]
        self._nodes.append(helper.make_node(kind, names, outputs, **attributes))
        if is_half or attributes.get("to") == TensorProto.FLOAT16:
            self._halves.update(outputs)
        return outputs

    def _constant(self, value: Any, half: bool) -> str:
        name = f"constant_{len(self._constants)}"
        self._constants.append(
            numpy_helper.from_array(np.asarray(value, np.float16 if half and value.dtype.kind == "f" else None), name)
        )
        return name


def _column_peaks(matrix: Floats) -> Floats:
    return np.maximum(np.abs(matrix).max(axis=0), 1e-12)


def _quantise(matrix: Floats) -> tuple[Any, Floats]:
    steps = _column_peaks(matrix) / np.float32(WEIGHT_LIMIT)
    return np.round(matrix / steps).astype(np.int8), steps
