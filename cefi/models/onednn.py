"""Runs a frozen model's products through oneDNN, on the processors where that is faster.

torch multiplies with MKL, which on an AMD processor with AVX-512 reaches half of oneDNN's rate.
"""

from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import conv2d, linear
from torch.overrides import TorchFunctionMode


@cache
def is_faster() -> bool:
    about = Path("/proc/cpuinfo")
    return (
        torch.backends.mkl.is_available()
        and hasattr(torch.ops.mkldnn, "_linear_pointwise")
        and torch.backends.cpu.get_cpu_capability() == "AVX512"
        and about.exists()
        and b"AuthenticAMD" in about.read_bytes()
    )


class OneDnn(TorchFunctionMode):
    """Reroutes the calls that `nn.Linear` and `nn.Conv2d` make, unless gradients are on."""

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        if func is linear and len(args) == 3 and _suits(*args[:2]):
            inputs, weight, bias = args
            return torch.ops.mkldnn._linear_pointwise(inputs, weight, bias, "none", [], "")
        # torch itself leaves a small batch's 1 x 1 convolutions to MKL.
        if func is conv2d and len(args) == 7 and _suits(*args[:2]):
            inputs, weight, bias, stride, padding, dilation, groups = args
            if inputs.dim() == 4 and not isinstance(padding, str):
                return torch.mkldnn_convolution(
                    inputs, weight, bias, padding, stride, dilation, groups
                )
        return func(*args, **(kwargs or {}))


def _suits(inputs: Tensor, weight: Tensor) -> bool:
    is_float = inputs.dtype == weight.dtype == torch.float32
    return is_float and inputs.is_cpu and not torch.is_grad_enabled()
