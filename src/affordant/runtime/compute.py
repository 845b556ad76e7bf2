"""Where and how a model runs."""

import os
import re
from dataclasses import dataclass
from typing import Literal, TypeAlias, get_args

import numpy as np

from affordant.errors import UsageError, has_modules

Precision: TypeAlias = Literal["int8", "float16", "float32"]
BackendName: TypeAlias = Literal["onnxruntime", "openvino"]


@dataclass(frozen=True)
class Compute:
    """`precision` and `backend` are the encoder's. The small graphs after it always run in ONNX Runtime, in float32."""

    threads: int | None = None
    precision: Precision | None = None
    device: str = "cpu"
    backend: BackendName | None = None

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

    @property
    def encoder_backend(self) -> str:
        """Unless one is named here or in AFFORDANT_BACKEND: OpenVINO where it was measured to be faster."""
        is_faster = self.arithmetic == "int8" and _has_avx512_vnni()
        default = "openvino" if is_faster and has_modules("openvino") else "onnxruntime"
        return self.backend or os.environ.get("AFFORDANT_BACKEND") or default


def _has_avx512_vnni() -> bool:
    """Without it, OpenVINO's int8 is no faster than its float32. NumPy's name is for Ice Lake's set, which has it."""
    extensions = np.show_config("dicts").get("SIMD Extensions", {})
    return "AVX512_ICL" in (*extensions.get("baseline", ()), *extensions.get("found", ()))


DEFAULT_COMPUTE = Compute()
ONE_THREAD = Compute(threads=1)
