"""ONNX Runtime, with telemetry off. It runs on any CPU and on CUDA, and runs every graph that is not an encoder."""

import os
from typing import Any

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read once, when the library is imported

import onnxruntime

from affordant.errors import ModelError, UsageError
from affordant.forks import keep_in_forks
from affordant.parallel import usable_cores
from affordant.runtime.compute import DEFAULT_COMPUTE, Compute

onnxruntime.disable_telemetry_events()


_CUDA = "CUDAExecutionProvider"


class OnnxRuntime:
    has_contrib_operators = True
    identity = "onnxruntime"

    def __init__(self, compute: Compute) -> None:
        self._compute = compute
        _providers(compute)  # a missing device is refused before a graph is built for it

    def compile(self, graph: bytes) -> bytes:
        return graph

    def load(self, compiled: bytes | memoryview, name: str) -> "Session":
        return Session(bytes(compiled), name, self._compute)


class Session:
    """A graph, ready to run. Calls from several threads are safe."""

    def __init__(
        self, graph: bytes | os.PathLike[str], name: str, compute: Compute = DEFAULT_COMPUTE, *, pooled: bool = True
    ) -> None:
        """A `pooled` session keeps to itself all the memory that it ever needed."""
        providers = _providers(compute)
        options = onnxruntime.SessionOptions()
        # Left to itself, it pins its workers, and runs at half speed whenever the caller is on one of their cores.
        options.intra_op_num_threads = compute.threads or usable_cores()
        options.log_severity_level = 4  # failures come back as exceptions
        # Plans for memory suit one shape. With pictures and counts of boxes that vary, they only hold more of it.
        options.enable_mem_pattern = options.enable_mem_reuse = False
        options.enable_cpu_mem_arena = pooled
        # Idle workers would spin on the cores that the next session, or the caller, needs.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        options.add_session_config_entry("session.intra_op.spin_duration_us", "300")  # new ones, before the first run
        if isinstance(graph, bytes):  # it could name files as its weights, which would be sought in the working folder
            options.add_session_config_entry("session.model_external_initializers_file_folder_path", os.devnull)
        self._name = name
        try:
            self._session = onnxruntime.InferenceSession(graph, options, providers=providers, enable_fallback=False)
        except Exception as error:  # ONNX Runtime's errors share no base class
            if compute.device != "cpu" and "cuda" in str(error).lower():
                raise UsageError(f"device {compute.device} can't be used ({error})") from error
            raise ModelError(f"{name}: not a usable ONNX graph ({error})") from error
        if compute.device != "cpu" and _CUDA not in self._session.get_providers():  # it falls back without a word
            raise UsageError(f"device {compute.device} can't be used: its driver or CUDA libraries did not load")
        keep_in_forks(self)
        self._outputs = [entry.name for entry in self._session.get_outputs()]
        self.inputs = [entry.name for entry in self._session.get_inputs()]

    def run(self, **inputs: Any) -> dict[str, Any]:
        """Run the graph. Inputs that it has no use for are left out."""
        try:
            values = self._session.run(None, {name: inputs[name] for name in self.inputs})
        except Exception as error:
            raise ModelError(f"{self._name}: the graph failed to run ({error})") from error
        return dict(zip(self._outputs, values, strict=True))


def _providers(compute: Compute) -> list[Any]:
    if compute.device == "cpu":
        return ["CPUExecutionProvider"]
    if _CUDA not in onnxruntime.get_available_providers():
        raise UsageError(
            f"device {compute.device} was asked for, but this ONNX Runtime has no CUDA. Replace it: "
            'pip uninstall onnxruntime && pip install "onnxruntime-gpu[cuda,cudnn]"'
        )
    onnxruntime.preload_dlls()  # finds the CUDA libraries that pip installed
    return [(_CUDA, {"device_id": int(str(compute.device).partition(":")[2] or 0)})]
