import numpy as np
import onnx
import pytest

from affordant.runtime.backends.onnx_runtime import Session
from affordant.runtime.compute import ONE_THREAD
from affordant.runtime.graphs import Graph, op, ops

X = np.arange(1, 7, dtype=np.float32).reshape(2, 3)


def run(model, **inputs):
    return Session(model.SerializeToString(), "test", ONE_THREAD).run(**inputs)


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
def test_operators_follow_numpy_and_constants_take_the_dtype(dtype):
    def formula(x):
        return np.eye(2)[::-1] @ (1 - 2 * x + 3 / x) @ np.ones((3, 3)) / 4 + np.arange(3) * -x - 0.5

    graph = Graph("formula")
    graph.output("y", op("Max", formula(graph.input("x", dtype, ("rows", 3))), -9.0), ("rows", 3))
    onnx.checker.check_model(graph.model(), full_check=True)
    found = run(graph.model(), x=X.astype(dtype))["y"]
    assert found.dtype == dtype
    np.testing.assert_allclose(found, np.maximum(formula(X), -9), atol=0.02)


def test_sizes_are_read_when_the_graph_runs():
    graph = Graph("shapes")
    x = graph.input("x", np.float32, ("rows", "columns"))
    graph.output("y", x.reshape(x.size(-1), 1, x.size(0)).transpose(2, 1, 0).slice(-1, -2), (None, 1, 2))
    graph.output("z", x.reduce("Sum", 1, keepdims=False).astype(np.int32), ("rows",))
    found = run(graph.model(), x=X)
    np.testing.assert_array_equal(found["y"], X.reshape(3, 1, 2).T[..., -2:])
    assert found["z"].tolist() == [6, 15]


def test_several_outputs_optional_inputs_and_other_domains():
    graph = Graph("odd")
    levels, step, _ = ops(3, "DynamicQuantizeLinear", op("Clip", graph.input("x", np.float32, (2, 3)), None, 5.0))
    assert (levels.dtype, step.dtype) == (np.uint8, np.float32)
    graph.output("y", op("Gelu", -levels.astype(np.float32) * step, domain="com.microsoft") * 2, (2, 3))
    assert run(graph.model(), x=X)["y"][0, 0] == pytest.approx(-0.3173, abs=1e-3)


@pytest.mark.parametrize(
    ("mistake", "error"),
    [
        (lambda x: op("Sigmoyd", x), onnx.defs.SchemaError),
        (lambda x: op("Softmax", x, axes=1), onnx.checker.ValidationError),
        (lambda x: x + x.astype(np.int64), onnx.checker.ValidationError),
        (lambda x: x @ np.ones((4, 4)), onnx.shape_inference.InferenceError),
        (lambda x: x.size(0) * 0.5, TypeError),
        (lambda x: x + Graph("other").constant(1.0), ValueError),
    ],
)
def test_a_mistake_raises_where_it_is_made(mistake, error):
    with pytest.raises(error):
        mistake(Graph("wrong").input("x", np.float32, (2, 3)))
