"""What PyTorch can do on this CPU."""

import torch


def has_native_bfloat16() -> bool:
    return bool(torch.cpu.get_capabilities().get("avx512_bf16"))
