"""A stand-in for a GPU: tensors that claim another device, and compute on the CPU.

As with CUDA, mixing them with CPU tensors is an error, and so is `.numpy()`. Scalars and indices
may stay on the CPU. It finds tensors left on the wrong device; it says nothing of CUDA's kernels.
"""

import numpy as np
import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode, return_and_correct_aliasing
from torch.utils._pytree import tree_leaves, tree_map_only

DEVICE = torch.device("meta")
aten = torch.ops.aten
MAY_MIX = {aten.copy_.default, aten.index.Tensor, aten.index_put_.default}


class Remote(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl

    @staticmethod
    def __new__(cls, local):
        remote = torch.Tensor._make_wrapper_subclass(
            cls,
            local.shape,
            strides=local.stride(),
            storage_offset=local.storage_offset(),
            dtype=local.dtype,
            device=DEVICE,
        )
        remote.local = local
        return remote

    @classmethod
    def __torch_dispatch__(cls, operation, types, args=(), kwargs=None):
        return _run(operation, args, kwargs or {})

    def tolist(self):
        return self.local.tolist()

    def __deepcopy__(self, memo):
        copy = self.detach().clone()
        return torch.nn.Parameter(copy, self.requires_grad) if hasattr(self, "_is_param") else copy


def _run(operation, args, kwargs):
    tensors = [leaf for leaf in tree_leaves((args, kwargs)) if isinstance(leaf, torch.Tensor)]
    remote = [tensor for tensor in tensors if isinstance(tensor, Remote)]
    if any(tensor.is_meta and not isinstance(tensor, Remote) for tensor in tensors):
        # torch made it below the stand-in, and would compute on with whatever is in memory.
        raise NotImplementedError(f"{operation} got a tensor that has no values")
    stray = [tensor for tensor in tensors if not isinstance(tensor, Remote) and tensor.dim()]
    may_mix = operation in MAY_MIX and (
        operation == aten.copy_.default or isinstance(args[0], Remote)
    )
    if remote and stray and not may_mix:
        raise RuntimeError(f"{operation} got tensors on two devices")
    stays = kwargs.get("device") == DEVICE or (remote and not kwargs.get("device"))
    if kwargs.get("device"):
        kwargs = {**kwargs, "device": torch.device("cpu")}
    local_args, local_kwargs = tree_map_only(Remote, lambda t: t.local, (args, kwargs))
    result = operation(*local_args, **local_kwargs)
    if args and result is local_args[0]:  # in place
        if remote and torch.Tag.inplace_view in operation.tags:
            return return_and_correct_aliasing(operation, args, kwargs, Remote(result))
        return args[0]
    return tree_map_only(torch.Tensor, Remote, result) if stays else result


class Factories(TorchDispatchMode):
    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        return _run(operation, args, kwargs or {})


def _as_index(index):
    return torch.as_tensor(index) if isinstance(index, list | np.ndarray) else index


class Literals(TorchFunctionMode):
    """`torch.tensor(..., device=...)` and list indices move below where `Factories` can see."""

    def __torch_function__(self, function, types, args=(), kwargs=None):
        kwargs = dict(kwargs or {})
        if function in (torch.tensor, torch.as_tensor) and kwargs.get("device") == DEVICE:
            return function(*args, **kwargs | {"device": "cpu"}).to(DEVICE)
        if function is torch.Tensor.new_tensor and isinstance(args[0], Remote):
            return args[0].local.new_tensor(*args[1:], **kwargs).to(DEVICE)
        if function in (torch.Tensor.__getitem__, torch.Tensor.__setitem__):
            indices = args[1] if isinstance(args[1], tuple) else (args[1],)
            args = (args[0], tuple(map(_as_index, indices)), *args[2:])
        return function(*args, **kwargs)
