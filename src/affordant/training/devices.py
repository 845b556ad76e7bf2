"""What a device can compute in hardware."""

import torch

from affordant.runtime.torch_cpu import has_native_bfloat16


def has_bfloat16(device: str) -> bool:
    """For "cpu" or "cuda"."""
    return has_native_bfloat16() if device == "cpu" else torch.cuda.is_bf16_supported(including_emulation=False)
