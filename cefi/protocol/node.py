"""One participant at work: all that a method's code can see, and what answers its messages."""

import hashlib
import math
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import torch
from torch import Tensor, nn

from cefi.core.draws import seeded
from cefi.core.errors import CefiError, unknown
from cefi.core.seeds import derive
from cefi.protocol.messages import Message, Tensors
from cefi.protocol.participant import Label, Participant

SERVER = -1  # the position of a server that is no member
FLOOR = 1e-6  # the probability of a class that a participant does not know
TENSORS = "known"  # the group of a stored state that holds no layer

Handler = Callable[[Message], Tensors | None]
States = dict[str, dict[str, Tensor]]


@dataclass
class Host:
    """The machine that nodes run on.

    Attributes:
        model_cache: models and graphs that nodes on one machine use in turn, to save memory.
            Whoever takes one overwrites all of it first.
    """

    processor: torch.device
    model_cache: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Agreed:
    """How many take part in a fit, and how many shared samples they have brought to it."""

    members: int = 0
    shared_size: int = 0


class Node:
    """A participant at work, and all that its method's code can see.

    Attributes:
        me: the participant's model and data.
        seed: the federation's, for draws that all must make alike.
        generator: the participant's own. In a fit, torch's default generator is its own too.
        classes: the federation's, which are the columns of all scores.
        layers, tensors: what it keeps of a fit, by name. Nothing else outlives the fit.
        curves: its losses by epoch, for the benchmark's records.
        fit: once it is finished, the digest that all the fit's participants have in common.
        agreed: over a network, the sizes that its messages are checked against.
    """

    def __init__(self, position: int, me: Participant, seed: int, host: Host) -> None:
        self.position, self.me, self.seed, self.host = position, me, seed, host
        self.processor = host.processor
        self.generator = torch.Generator().manual_seed(derive(seed, "participant", position))
        self._classes: list[Label] = []
        self._columns: Tensor | None = None
        self.layers: dict[str, nn.Module] = {}
        self.tensors: dict[str, Tensor] = {}
        self.curves: dict[str, list[dict[str, float]]] = {}
        self.fit: str | None = None
        self.agreed = Agreed()
        self._handlers: dict[str, tuple[Handler, bool]] = {}
        self._calls: Counter[str] = Counter()

    def offer(self, operation: str, handler: Handler, draws: bool) -> None:
        if operation in self._handlers:
            raise CefiError(f"two parts of the method have an operation named {operation!r}")
        self._handlers[operation] = handler, draws

    def handle(self, message: Message) -> Message:
        operation = message.operation
        if operation not in self._handlers:
            raise CefiError(unknown("operation", operation, self._handlers))
        handler, draws = self._handlers[operation]
        if draws and not self.fit:
            self._calls[operation] += 1
            with seeded(self.seed, "handle", self.position, operation, self._calls[operation]):
                reply = handler(message)
        else:
            reply = handler(message)
        if not isinstance(reply, Mapping | None):
            raise CefiError(f"the operation {operation!r} must give named tensors, or None")
        return Message(operation, reply or {}, message.round)

    @cached_property
    def shared_size(self) -> int:
        return self.me.count(self.me.shared)

    @cached_property
    def shared_features(self) -> Tensor:
        """`[S, D]`: its view of the shared set."""
        return self.me.features(self.me.shared)

    @cached_property
    def shared_logits(self) -> Tensor:
        """`[S, C]`: its own model's answers on the shared set."""
        return self.spread(self.me.logits(self.me.shared))

    @property
    def classes(self) -> list[Label]:
        return self._classes

    @classes.setter
    def classes(self, classes: list[Label]) -> None:
        self._classes, self._columns = classes, None

    @property
    def columns(self) -> Tensor:
        """The places of its own classes among the federation's."""
        if self._columns is None:
            places = {str(label): place for place, label in enumerate(self.classes)}
            columns = [places[str(label)] for label in self.me.classes]
            self._columns = torch.tensor(columns, dtype=torch.long).to(self.processor)
        return self._columns

    @cached_property
    def class_counts(self) -> Tensor:
        """`[C]`: its training samples of each of the federation's classes."""
        counts = torch.zeros(len(self.classes), device=self.processor)
        return counts.index_copy(0, self.columns, self.me.class_counts.to(counts))

    def spread(self, logits: Tensor) -> Tensor:
        """Widens own logits to the federation's classes. Those that it lacks rank below all."""
        if not logits.shape[1]:  # a member with neither a model nor labels
            return logits.new_zeros(len(logits), len(self.classes))
        floor = logits.logsumexp(1, keepdim=True) + math.log(FLOOR)
        if logits.shape[1] < len(self.classes):
            logits = logits.maximum(floor)
        known = torch.where(logits > -torch.inf, logits, floor)
        return floor.repeat(1, len(self.classes)).index_copy(1, self.columns, known)

    def states(self) -> States:
        """What it keeps, as plain tensors."""
        for name, layer in self.layers.items():
            if name == TENSORS or "/" in name or not layer.state_dict():
                raise CefiError(
                    f"the layer {name!r} cannot be stored. A layer needs parameters or buffers, "
                    f"and a name that has no slash and is not {TENSORS!r}."
                )
        layers = {name: dict(layer.state_dict()) for name, layer in self.layers.items()}
        return {**layers, TENSORS: dict(self.tensors)}

    def digest(self) -> str:
        """Gives a digest of its layers."""
        found = hashlib.sha256()
        for _, layer in sorted(self.layers.items()):
            for value in layer.state_dict().values():
                found.update(value.cpu().flatten().contiguous().view(torch.uint8).numpy())
        return found.hexdigest()[:32]
