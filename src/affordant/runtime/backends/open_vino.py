"""OpenVINO on x86 CPUs, without its telemetry."""

import os
import platform
import sys
import threading
from functools import cache
from importlib import import_module
from io import BytesIO
from queue import SimpleQueue
from typing import Any

import numpy as np

from affordant.errors import ModelError, UsageError, has_modules
from affordant.forks import keep_in_forks
from affordant.parallel import usable_cores
from affordant.runtime.compute import Compute

_CONVERTER = "openvino.tools.ovc"

# The binding fills its tables on first use, and lets go of the interpreter lock meanwhile. A second thread that comes
# then holds that lock while it waits for the table, and both hang.
_binding = threading.Lock()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_binding.acquire, after_in_parent=_binding.release, after_in_child=_binding.release)


class OpenVino:
    has_contrib_operators = False

    def __init__(self, compute: Compute) -> None:
        if compute.device != "cpu" or compute.arithmetic == "float16":
            raise UsageError("the openvino back end runs int8 or float32 on the CPU; use onnxruntime for the rest")
        if not has_modules("openvino"):
            raise UsageError("the openvino back end is not installed: pip install openvino")
        threads = min(compute.threads or usable_cores(), usable_cores())
        # Each stream takes one caller at a time, so callers that ask for few threads each can still run side by side.
        streams = usable_cores() // threads
        self._options: dict[str, Any] = {"NUM_STREAMS": streams, "ENABLE_CPU_PINNING": False}
        if compute.threads:
            self._options["INFERENCE_NUM_THREADS"] = streams * threads
        if compute.arithmetic == "float32":  # with int8, the rest is bfloat16 on CPUs that have it
            self._options["INFERENCE_PRECISION_HINT"] = "f32"

    @property
    def identity(self) -> str:
        """A compiled graph suits one release and one kind of CPU, and a cache folder may be shared by several."""
        cpu = [_core().get_property("CPU", name) for name in ("FULL_DEVICE_NAME", "OPTIMIZATION_CAPABILITIES")]
        return ascii((_openvino().__version__, platform.system(), cpu))

    def compile(self, graph: bytes) -> bytes:
        compiled = BytesIO()
        _core().compile_model(_core().read_model(graph), "CPU", self._options).export_model(compiled)
        return compiled.getvalue()

    def load(self, compiled: bytes | memoryview, name: str) -> "_Compiled":
        weights = np.require(np.frombuffer(compiled, np.uint8), requirements="W")
        with _binding:
            shared = _openvino().Tensor(weights, shared_memory=True)  # from bytes, it would make two more copies
            return _Compiled(_core().import_model(shared, "CPU", self._options), weights, name)


class _Compiled:
    def __init__(self, model: Any, weights: object, name: str) -> None:
        self._model, self._weights, self._name = model, weights, name  # the model reads them where they lie
        self._idle: SimpleQueue[Any] = SimpleQueue()
        keep_in_forks(self)

    def run(self, **inputs: Any) -> dict[str, Any]:
        try:
            with _binding:
                request = self._model.create_infer_request() if self._idle.empty() else self._idle.get()
                # Unlike `infer`, `start_async` goes to any free stream. A forked child has no streams' threads.
                is_parent = os.getpid() == _core().process_id
                (request.start_async if is_parent else request.infer)(inputs)
            if is_parent:
                request.wait()
        except RuntimeError as error:
            raise ModelError(f"{self._name}: the graph failed to run ({error})") from error
        with _binding:
            outputs = {port.any_name: request.get_tensor(port).data.copy() for port in self._model.outputs}
        self._idle.put(request)
        return outputs


@cache
def _core() -> Any:
    core = keep_in_forks(_openvino().Core())
    core.process_id = os.getpid()
    return core


@cache
def _openvino() -> Any:
    """The package imports its model converter, which reports the import to Intel and stores an id. We need neither."""
    if "openvino" in sys.modules or _CONVERTER in sys.modules:
        return import_module("openvino")
    sys.modules[_CONVERTER] = None  # type: ignore[assignment]
    try:
        openvino = import_module("openvino")
    finally:
        del sys.modules[_CONVERTER]

    def converter_on_demand(name: str) -> Any:  # for a user's own code in this process
        if name != "convert_model":
            raise AttributeError(f"module 'openvino' has no attribute {name!r}")
        return import_module(_CONVERTER).convert_model

    vars(openvino)["__getattr__"] = converter_on_demand
    return openvino
