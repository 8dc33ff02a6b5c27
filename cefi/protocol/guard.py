"""What a method's messages must look like, and the check of those that come from outside."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import torch
from torch import Tensor

from cefi.core.errors import CefiError
from cefi.protocol.messages import Message
from cefi.protocol.packing import unpacked

Side = int | range | str


@dataclass(frozen=True)
class Shape:
    """What one tensor must be.

    Attributes:
        sides: each a number, a range, or a name. A name is one number in a request and its reply.
        least: a lower bound on its values.
        may_be_missing: lets it hold NaN, as raw inputs may.
    """

    sides: tuple[Side, ...]
    dtype: torch.dtype = torch.float32
    least: float | None = None
    optional: bool = False
    may_be_missing: bool = False


@dataclass(frozen=True)
class Exchange:
    """The tensors of one operation's request and reply, by name.

    Attributes:
        in_queries: whether peers may ask for it once the fit has ended.
        rounds: how many round numbers it has.
    """

    request: Mapping[str, Shape] = field(default_factory=dict)
    reply: Mapping[str, Shape] = field(default_factory=dict)
    in_queries: bool = False
    rounds: int = 1


# By operation. A function takes the answerer's position, and is called only when it is needed.
Exchanges = Mapping[str, Exchange | Callable[[int], Exchange]]
TEXT = Shape((range(1, 1 << 20),), torch.uint8)
SIZE = Shape((), torch.int64, least=1)


class Guard:
    """`declared` gives all that is allowed. Sizes follow from what the node has learnt so far."""

    def __init__(self, declared: Callable[[], Exchanges], processor: torch.device) -> None:
        self.declared, self.processor = declared, processor
        self._known: dict[tuple[str, int], Exchange] = {}

    def exchange(self, operation: str, answerer: int) -> Exchange:
        if (operation, answerer) not in self._known:
            if not (exchange := self.declared().get(operation)):
                raise CefiError(f"the method declares no message {operation!r}")
            self._known[operation, answerer] = (
                exchange(answerer) if callable(exchange) else exchange
            )
        return self._known[operation, answerer]

    def check_request(self, me: int, request: Message, is_query: bool) -> None:
        exchange = self.exchange(request.operation, me)
        if is_query and not exchange.in_queries:
            raise CefiError(f"{request.operation!r} may be asked for only in a fit")
        if request.round >= exchange.rounds:
            raise CefiError(f"{request.operation!r} has no round {request.round}")
        check(unpacked(request), exchange.request, {})

    def check_reply(self, peer: int, request: Message, reply: Message) -> None:
        if (reply.operation, reply.round) != (request.operation, request.round):
            raise CefiError(f"it answered {reply.operation!r} when asked for {request.operation!r}")
        exchange, named = self.exchange(request.operation, peer), dict[str, int]()
        request = unpacked(request)
        for name, shape in exchange.request.items():
            if name in request.tensors:
                _fits(request[name], shape, named)
        check(unpacked(reply), exchange.reply, named)


def check(message: Message, shapes: Mapping[str, Shape], named: dict[str, int]) -> None:
    where = f"in {message.operation!r}"
    for name in message.tensors.keys() - shapes.keys():
        raise CefiError(f"{where}, no tensor may be named {name[:80]!r}")
    for name, shape in shapes.items():
        if (tensor := message.tensors.get(name)) is None:
            if shape.optional:
                continue
            raise CefiError(f"{where}, {name!r} is missing")
        if tensor.dtype != shape.dtype:
            raise CefiError(f"{where}, {name!r} is of the type {tensor.dtype}, not {shape.dtype}")
        if not _fits(tensor, shape, named):
            wanted = [
                named.get(side, side) if isinstance(side, str) else side for side in shape.sides
            ]
            raise CefiError(f"{where}, {name!r} has the shape {list(tensor.shape)}, not {wanted}")
        if not (~tensor.isinf() if shape.may_be_missing else tensor.isfinite()).all():
            raise CefiError(f"{where}, {name!r} holds NaN or infinite values")
        if shape.least is not None and (tensor < shape.least).any():
            raise CefiError(f"{where}, {name!r} holds values under {shape.least}")


def _fits(tensor: Tensor, shape: Shape, named: dict[str, int]) -> bool:
    if tensor.dim() != len(shape.sides) or not tensor.numel():
        return False
    for found, side in zip(tensor.shape, shape.sides, strict=True):
        wanted = named.setdefault(side, found) if isinstance(side, str) else side
        if found not in (wanted if isinstance(wanted, range) else [wanted]):
            return False
    return True
