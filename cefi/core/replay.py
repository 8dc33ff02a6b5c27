"""A training step as a CUDA graph: one launch in place of hundreds."""

import os
import threading
import weakref
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cache

import torch
from torch import Tensor

from cefi.core.errors import CefiError

WARM_UP = 2  # real steps before a capture, so that libraries allocate outside it
Step = Callable[..., Tensor]
Shapes = tuple[torch.Size, ...]

_wanted = ContextVar("cuda_graphs", default=os.environ.get("CEFI_CUDA_GRAPHS") != "0")


@dataclass
class Graph:
    """A captured step, with the tensors in which it finds its arguments and leaves its result."""

    arguments: list[Tensor]
    replay: Callable[[], None]
    result: Tensor


class Graphs:
    """Holds every live graph, and frees them only all together and outside a capture.

    Freeing one clears its stream's cuBLAS workspace, which the others still use. Python's collector
    could do that at any time, so no graph belongs to its step.
    """

    def __init__(self) -> None:
        self.held: dict[tuple[object, Shapes], Graph] = {}
        self.calls: Counter[tuple[object, Shapes]] = Counter()
        self.abandoned: set[object] = set()

    def free_abandoned(self) -> None:
        """Frees all graphs if any step is gone. The steps still in use are then captured anew."""
        gone, self.abandoned = self.abandoned, set()
        if any(owner in gone for owner, _ in self.held):
            self.free()

    def free(self) -> None:
        if self.held and torch.cuda.is_initialized():
            torch.cuda.synchronize()
        self.held.clear()
        self.calls.clear()


_graphs = Graphs()


@contextmanager
def computing_on(processor: torch.device, cuda_graphs: bool = True) -> Iterator[None]:
    """Make a card the current one, so that it is seeded, on a stream that can be captured."""
    if processor.type != "cuda":
        yield
        return
    with deterministic(), torch.cuda.device(processor):
        own = _stream_of(torch.cuda.current_device(), threading.get_ident())
        own.wait_stream(torch.cuda.current_stream())
        token = _wanted.set(cuda_graphs and _wanted.get())
        try:
            with torch.cuda.stream(own):
                yield
        finally:
            _wanted.reset(token)
            own.synchronize()
            _graphs.free_abandoned()  # on this card, or it would open a context on the first


@cache
def _stream_of(card: int, thread: int) -> torch.cuda.Stream:
    """The same stream each time, since torch keeps a cuBLAS workspace for each one for good.

    Threads share none, or one's capture would take in the other's work.
    """
    return torch.cuda.Stream(card)


@contextmanager
def deterministic() -> Iterator[None]:
    """Chooses algorithms that give the same result each time, and then the caller's own again."""
    os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
    was_on, searched = torch.are_deterministic_algorithms_enabled(), torch.backends.cudnn.benchmark
    if not was_on:
        torch.use_deterministic_algorithms(True, warn_only=True)
    torch.backends.cudnn.benchmark = False
    try:
        yield
    finally:
        torch.backends.cudnn.benchmark = searched
        if not was_on:
            torch.use_deterministic_algorithms(False)


def can_replay(processor: torch.device) -> bool:
    if processor.type != "cuda" or not _wanted.get():
        return False
    return torch.cuda.current_stream(processor) != torch.cuda.default_stream(processor)


def capture(step: Callable[[], Tensor]) -> tuple[Callable[[], None], Tensor]:
    """What replays `step`, and the tensor in which each replay leaves the step's result."""
    graph = torch.cuda.CUDAGraph()
    # This also frees the memory of graphs that are gone, which no capture could do itself.
    # A member's other threads go on answering queries.
    stream = torch.cuda.current_stream()
    with torch.cuda.graph(graph, stream=stream, capture_error_mode="thread_local"):
        result = step()
    return graph.replay, result


class Replayed:
    """`step(*tensors)`, captured once for each shape of its arguments. On a CPU it is just called.

    The Python in `step` runs only until the capture. So a step reads no value back from the card,
    copies none to it, and finds whatever changes between steps in tensors that stay in place.
    """

    def __init__(self, step: Step, processor: torch.device) -> None:
        self.step, self.replays = step, can_replay(processor)
        self._name = name = object()
        if self.replays:
            weakref.finalize(self, lambda: _graphs.abandoned.add(name))

    def __call__(self, *arguments: Tensor) -> Tensor:
        if not self.replays:
            return self.step(*arguments)
        key = self._name, tuple(argument.shape for argument in arguments)
        if key not in _graphs.held:
            _graphs.free_abandoned()
            _graphs.calls[key] += 1
            if _graphs.calls[key] <= WARM_UP:
                return self.step(*arguments)
            _graphs.held[key] = self._captured([argument.clone() for argument in arguments])
        graph = _graphs.held[key]
        for place, argument in zip(graph.arguments, arguments, strict=True):
            place.copy_(argument)
        graph.replay()
        return graph.result.clone()

    def _captured(self, fixed: list[Tensor]) -> Graph:
        try:
            return Graph(fixed, *capture(lambda: self.step(*fixed)))
        except RuntimeError as error:
            raise CefiError(
                f"a training step cannot be captured as a CUDA graph: {error}\nTurn graphs off "
                "with `cuda_graphs: false` in the suite, or Federation(cuda_graphs=False)."
            ) from error
