"""Finds, without a GPU, the tensors that would be left on the CPU when a network runs on one."""

from contextlib import contextmanager

import torch
from torch.overrides import TorchFunctionMode


class _NoStrays(TorchFunctionMode):
    def __torch_function__(self, function, types, args=(), kwargs=None):
        result = function(*args, **kwargs or {})
        assert not (torch.is_tensor(result) and result.is_meta), f"{function.__name__} is given no device"
        return result


@contextmanager
def as_on_a_gpu(network):
    """The CPU stands in for the GPU, and `meta` for the default device, on which nothing may then be made."""
    unmoved = [name for each in network.modules() for name, value in vars(each).items() if torch.is_tensor(value)]
    assert unmoved == [], "`to` moves only parameters and buffers"
    with torch.device("meta"), _NoStrays():
        yield
