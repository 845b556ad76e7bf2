"""ONNX Runtime sessions, with telemetry off."""

import os
import re
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias, get_args

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read once, when the library is imported

import onnxruntime

from affordant.errors import ModelError, UsageError
from affordant.parallel import usable_cores

onnxruntime.disable_telemetry_events()


Precision: TypeAlias = Literal["int8", "float16", "float32"]

_CUDA = "CUDAExecutionProvider"


@dataclass(frozen=True)
class Compute:
    """Where and how a model runs. `precision` is the encoder's: by default int8 on the CPU and float16 on CUDA."""

    threads: int | None = None
    precision: Precision | None = None
    device: str = "cpu"

    def __post_init__(self) -> None:
        if self.threads is not None and self.threads < 1:
            raise UsageError(f"threads must be at least 1, not {self.threads}")
        if self.precision not in (None, *get_args(Precision)):
            raise UsageError(f"precision must be int8, float16 or float32, not {self.precision!r}")
        if not re.fullmatch(r"cpu|cuda(:\d+)?", str(self.device)):
            raise UsageError(f"device must be cpu, cuda or cuda:N, not {self.device!r}")
        if self.device != "cpu" and self.precision == "int8":
            raise UsageError("int8 is for CPUs; on CUDA use float16 (the default) or float32")

    @property
    def arithmetic(self) -> Precision:
        return self.precision or ("int8" if self.device == "cpu" else "float16")

    def providers(self) -> list[Any]:
        if self.device == "cpu":
            return ["CPUExecutionProvider"]
        if _CUDA not in onnxruntime.get_available_providers():
            raise UsageError(
                f"device {self.device} was asked for, but this ONNX Runtime has no CUDA. Replace it: "
                'pip uninstall onnxruntime && pip install "onnxruntime-gpu[cuda,cudnn]"'
            )
        onnxruntime.preload_dlls()  # finds the CUDA libraries that pip installed
        return [(_CUDA, {"device_id": int(str(self.device).partition(":")[2] or 0)})]


DEFAULT_COMPUTE = Compute()
ONE_THREAD = Compute(threads=1)


class Session:
    """A graph, ready to run. Calls from several threads are safe."""

    def __init__(self, graph: bytes | os.PathLike[str], name: str, compute: Compute = DEFAULT_COMPUTE) -> None:
        providers = compute.providers()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = compute.threads or _default_threads()
        options.log_severity_level = 4  # failures come back as exceptions
        # Idle workers would spin on the cores that the next session, or the caller, needs.
        options.add_session_config_entry("session.force_spinning_stop", "1")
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
        self._outputs = [entry.name for entry in self._session.get_outputs()]
        self.inputs = [entry.name for entry in self._session.get_inputs()]

    def run(self, **inputs: Any) -> dict[str, Any]:
        """Run the graph. Inputs that it has no use for are left out."""
        try:
            values = self._session.run(None, {name: inputs[name] for name in self.inputs})
        except Exception as error:
            raise ModelError(f"{self._name}: the graph failed to run ({error})") from error
        return dict(zip(self._outputs, values, strict=True))


def _default_threads() -> int:
    """ONNX Runtime's own choice (0) counts the machine's cores, even those that this process may not use."""
    return 0 if usable_cores() == os.cpu_count() else usable_cores()
