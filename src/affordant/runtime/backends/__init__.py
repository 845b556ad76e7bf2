"""What runs an encoder's graph. To add a back end, write one file with these methods and list it below."""

import pkgutil
from typing import Any, ClassVar, Protocol

from affordant.errors import UsageError
from affordant.runtime.compute import Compute

BACKENDS = {
    "onnxruntime": "affordant.runtime.backends.onnx_runtime:OnnxRuntime",
    "openvino": "affordant.runtime.backends.open_vino:OpenVino",
}


class Runnable(Protocol):
    def run(self, **inputs: Any) -> dict[str, Any]:
        """Arrays in and out, by name. Calls from several threads must be safe."""


class Backend(Protocol):
    """Made from a `Compute`, which it refuses if it can't honour it."""

    has_contrib_operators: ClassVar[bool]  # ONNX Runtime's fused ones; without them, a graph has only standard ones

    @property
    def identity(self) -> str:
        """All that `compile`'s result depends on, besides the graph."""

    def compile(self, graph: bytes) -> bytes:
        """An ONNX graph -> what is cached."""

    def load(self, compiled: bytes | memoryview, name: str) -> Runnable: ...


def open_backend(compute: Compute) -> Backend:
    if (name := compute.encoder_backend) not in BACKENDS and ":" not in name:
        raise UsageError(f"the back end must be {', '.join(BACKENDS)} or module:Class, not {name!r}")
    try:
        backend = pkgutil.resolve_name(BACKENDS.get(name, name))
    except (ImportError, AttributeError, ValueError) as error:
        raise UsageError(f"the back end {name} can't be imported: {error}") from error
    return backend(compute)
