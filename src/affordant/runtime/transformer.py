"""A vision transformer's blocks as an ONNX graph, from weights under timm's names.

In int8:
- Each layer's input has a fixed scale, from ranges measured once. So no picture's result depends on another in its
  batch, and no pass is spent on finding a scale.
- A few channels of DINOv2's activations are far larger than the rest and would use up the 8-bit range. Each
  channel is rescaled, and the next layer's weights take the inverse (SmoothQuant, Xiao et al., 2023).
- Weights stay within +-64. CPUs without VNNI add pairs of u8 x s8 products in 16 bits, and
  2 * 255 * 64 is the most that can't saturate.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import onnx

from affordant.runtime.compute import Precision
from affordant.runtime.graphs import Graph, Value, op
from affordant.structures.arrays import Floats

WEIGHT_LIMIT = 64
HEAD_WIDTH = 64
_HEADROOM = 1.5  # over the ranges of photos: drawings, renders and depth pictures reach further
_LOWEST_GELU = -0.17
_MICROSOFT = "com.microsoft"


class _Layer(NamedTuple):
    """A linear layer whose input is divided by `scale`, and then in int8 is `step * (level - zero)`."""

    matrix: Floats  # inputs x outputs
    bias: Floats
    scale: Floats
    step: float
    zero: int


class TransformerGraph:
    """A `portable` graph has only standard operators; the other kind has ONNX Runtime's fused ones."""

    def __init__(self, name: str, weights: Mapping[str, Floats], precision: Precision, portable: bool) -> None:
        self._weights, self._is_int8, self._portable = weights, precision == "int8", portable
        self._graph, self._width = Graph(name), len(weights["blocks.0.norm1.bias"])
        self._float = np.float16 if precision == "float16" else np.float32
        self.layer_inputs: dict[str, Value] = {}  # for measuring the ranges

    def model(self, with_layer_inputs: bool = False) -> onnx.ModelProto:
        for name, value in self.layer_inputs.items() if with_layer_inputs else ():
            self._graph.output(name, value, (None, None, None))
        return self._graph.model()

    def _block(self, tokens: Value, index: int) -> Value:
        tokens = tokens + self._attention(tokens, f"blocks.{index}")
        return tokens + self._mlp(tokens, f"blocks.{index}")

    def _attention(self, tokens: Value, block: str) -> Value:
        qkv, out = self._layer(f"{block}.attn.qkv"), self._layer(f"{block}.attn.proj", f"{block}.ls1.gamma")
        # Attention is linear in the values, so they can carry the output layer's rescaling.
        gains = np.concatenate([np.full(self._width, HEAD_WIDTH**-0.5), np.ones(self._width), 1 / out.scale])
        qkv = qkv._replace(matrix=qkv.matrix * gains, bias=qkv.bias * gains)
        normed, heads = self._norm(tokens, f"{block}.norm1", qkv.scale), self._width // HEAD_WIDTH
        levels = self._quantised(normed, qkv)
        if self._portable:
            split = self._linear(levels, qkv).reshape(0, 0, 3, heads, HEAD_WIDTH).transpose(2, 0, 3, 1, 4)
            queries, keys, values = (op("Gather", split, np.int64(index)) for index in range(3))
            mixed = op("Softmax", queries @ keys.transpose(0, 1, 3, 2)) @ values
            mixed = mixed.transpose(0, 2, 1, 3).reshape(0, 0, self._width)
        else:
            thirds = zip(np.split(qkv.matrix, 3, axis=1), np.split(qkv.bias, 3), strict=True)
            projected = [self._linear(levels, qkv._replace(matrix=matrix, bias=bias)) for matrix, bias in thirds]
            mixed = op("MultiHeadAttention", *projected, domain=_MICROSOFT, num_heads=heads, scale=1.0)
        self.layer_inputs |= {f"{block}.attn.qkv": normed, f"{block}.attn.proj": mixed}
        return self._linear(self._quantised(mixed, out), out)

    def _mlp(self, tokens: Value, block: str) -> Value:
        up, down = self._layer(f"{block}.mlp.fc1"), self._layer(f"{block}.mlp.fc2", f"{block}.ls2.gamma", _LOWEST_GELU)
        normed = self._norm(tokens, f"{block}.norm2", up.scale)
        raised = self._linear(self._quantised(normed, up), up)
        if self._portable:
            hidden = raised * (op("Erf", raised / 2**0.5) + 1) * 0.5
        else:
            hidden = op("Gelu", raised, domain=_MICROSOFT)
        self.layer_inputs |= {f"{block}.mlp.fc1": normed, f"{block}.mlp.fc2": hidden}
        return self._linear(self._quantised(hidden * (1 / down.scale) if self._is_int8 else hidden, down), down)

    def _norm(self, tokens: Value, name: str, scale: Floats) -> Value:
        gain, bias = self._weights[f"{name}.weight"], self._weights[f"{name}.bias"]
        return op("LayerNormalization", tokens, gain / scale, bias / scale, epsilon=1e-6)

    def _layer(self, name: str, gain: str = "", lowest: float = -np.inf) -> _Layer:
        matrix, bias = self._weights[f"{name}.weight"].T, self._weights[f"{name}.bias"]
        scale, step, zero = np.ones(len(matrix), np.float32), 1.0, 0
        if self._is_int8:
            reach = _HEADROOM * np.maximum(self._weights[f"{name}.range"], 1e-3)
            scale = np.sqrt(reach / np.maximum(np.abs(matrix / _column_peaks(matrix)).max(axis=1), 1e-3))
            low, high = float((np.maximum(-reach, lowest) / scale).min()), float((reach / scale).max())
            step = (high - low) / 255
            zero = round(-low / step)
        output_gain = self._weights.get(gain, np.float32(1))
        return _Layer(matrix * scale[:, None] * output_gain, bias * output_gain, scale, step, zero)

    def _quantised(self, values: Value, layer: _Layer) -> Value:
        if not self._is_int8:
            return values
        if self._portable:  # OpenVINO is a fifth slower with a zero point, so the values move and the bias moves back
            return op("QuantizeLinear", values + layer.zero * layer.step, layer.step, np.uint8(0))
        return op("QuantizeLinear", values, layer.step, np.uint8(layer.zero))

    def _linear(self, inputs: Value, layer: _Layer) -> Value:
        if not self._is_int8:
            return inputs @ layer.matrix + layer.bias
        steps = _column_peaks(layer.matrix) / WEIGHT_LIMIT
        levels = np.round(layer.matrix / steps).astype(np.int8)
        if not self._portable:
            arguments = levels, layer.step, steps, np.uint8(layer.zero), None, layer.bias
            return op("MatMulIntegerToFloat", inputs, *arguments, domain=_MICROSOFT)
        matrix = (self._graph.constant(levels.T).astype(np.float32) * steps[:, None]).transpose(1, 0)
        bias = layer.bias - layer.zero * layer.step * steps * levels.sum(axis=0)
        return op("DequantizeLinear", inputs, layer.step, np.uint8(0)) @ matrix + bias


def _column_peaks(matrix: Floats) -> Floats:
    return np.maximum(np.abs(matrix).max(axis=0), 1e-12)
