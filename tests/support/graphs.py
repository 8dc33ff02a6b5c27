"""A stand-in for CUDA graphs: it records a step's operators once, and runs them again on replay.

As in a real graph, the step's Python does not run again, numbers from the host stay as they were,
and tensors are used in place. Reading a value back, and moving one between devices, are errors.
"""

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

from cefi.core import replay

aten = torch.ops.aten
READS_BACK = {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape}


def tensors_in(tree):
    return [leaf for leaf in tree_leaves(tree) if isinstance(leaf, torch.Tensor)]


def reads_back(operator, args):
    if operator is aten.index.Tensor:
        return any(index.dtype == torch.bool for index in tensors_in(args[1]))
    return bool(READS_BACK & set(operator.tags))


class Recording(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.calls, self.replays = [], 0

    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        if reads_back(operator, args):
            raise RuntimeError(f"{operator} reads a value back to the host")
        given = tree_map_only(torch.Tensor, torch.Tensor.detach, (args, kwargs or {}))
        result = operator(*args, **kwargs or {})
        is_copy = operator in (aten._to_copy.default, aten.copy_.default)
        used = [tensor for tensor in tensors_in((args, result)) if tensor.dim() or is_copy]
        if len({tensor.device for tensor in used}) > 1:
            raise RuntimeError(f"{operator} copies between devices")
        if not operator.is_view and torch.Tag.inplace_view not in operator.tags:
            results = [tensor.detach() for tensor in tensors_in(result)]
            self.calls.append((operator, *given, results, torch.is_grad_enabled()))
        return result

    def replay(self):
        self.replays += 1
        if self.replays == 1:  # a real capture computes nothing, and this one has taken the step
            return
        for operator, args, kwargs, results, with_grad in self.calls:
            with torch.set_grad_enabled(with_grad):  # oneDNN's LSTM keeps a workspace only then
                found = tensors_in(operator(*args, **kwargs))
            for place, value in zip(results, found, strict=True):
                if place.shape == value.shape:
                    place.copy_(value)


def use(monkeypatch):
    """Gives the list of the graphs that are then captured."""
    graphs = []

    def capture(step):
        with Recording() as graph:
            result = step()
        graphs.append(graph)
        return graph.replay, result

    monkeypatch.setattr(replay, "can_replay", lambda processor: True)
    monkeypatch.setattr(replay, "capture", capture)
    return graphs
