"""A training step as a CUDA graph: one launch in place of hundreds."""

import os
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

import torch
from torch import Tensor

from cefi.core.errors import CefiError

WARM_UP = 2  # real steps before a capture, so that libraries allocate outside it
Step = Callable[..., Tensor]
Shapes = tuple[torch.Size, ...]

_wanted = ContextVar("cuda_graphs", default=os.environ.get("CEFI_CUDA_GRAPHS") != "0")


@contextmanager
def computing_on(processor: torch.device, cuda_graphs: bool = True) -> Iterator[None]:
    """Make a card the current one, so that it is seeded, on a stream that can be captured."""
    if processor.type != "cuda":
        yield
        return
    outer, own = torch.cuda.current_stream(processor), torch.cuda.Stream(processor)
    own.wait_stream(outer)
    token = _wanted.set(cuda_graphs and _wanted.get())
    try:
        with torch.cuda.device(processor), torch.cuda.stream(own):
            yield
    finally:
        _wanted.reset(token)
    own.synchronize()


def can_replay(processor: torch.device) -> bool:
    if processor.type != "cuda" or not _wanted.get():
        return False
    return torch.cuda.current_stream(processor) != torch.cuda.default_stream(processor)


def capture(step: Callable[[], Tensor]) -> tuple[Callable[[], None], Tensor]:
    """What replays `step`, and the tensor in which each replay leaves the step's result."""
    graph = torch.cuda.CUDAGraph()
    # This also frees the memory of graphs that are gone, which no capture could do itself.
    with torch.cuda.graph(graph, stream=torch.cuda.current_stream()):
        result = step()
    return graph.replay, result


class Replayed:
    """`step(*tensors)`, captured once for each shape of its arguments. On a CPU it is just called.

    The Python in `step` runs only until the capture. So a step reads no value back from the card,
    copies none to it, and finds whatever changes between steps in tensors that stay in place.
    """

    def __init__(self, step: Step, processor: torch.device) -> None:
        self.step, self.replays = step, can_replay(processor)
        self.calls: Counter[Shapes] = Counter()
        self.graphs: dict[Shapes, tuple[list[Tensor], Callable[[], None], Tensor]] = {}

    def __call__(self, *arguments: Tensor) -> Tensor:
        shapes = tuple(argument.shape for argument in arguments)
        self.calls[shapes] += 1
        if not self.replays or self.calls[shapes] <= WARM_UP:
            return self.step(*arguments)
        if shapes not in self.graphs:
            fixed = [argument.clone() for argument in arguments]
            try:
                self.graphs[shapes] = fixed, *capture(lambda: self.step(*fixed))
            except RuntimeError as error:
                raise CefiError(
                    f"a training step cannot be captured as a CUDA graph: {error}\nTurn graphs off "
                    "with `cuda_graphs: false` in the suite, or Federation(cuda_graphs=False)."
                ) from error
        fixed, replay, result = self.graphs[shapes]
        for place, argument in zip(fixed, arguments, strict=True):
            place.copy_(argument)
        replay()
        return result.clone()
