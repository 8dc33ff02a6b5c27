"""A method: one class, of which every participant has an instance of its own.

The coordinator's instance runs `fit`, and the origin's runs `query`. They reach the others only by
asking for operations, which run on the others' instances.
"""

import hashlib
import re
import unicodedata
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, TypeVar

import torch
from torch import Tensor, nn

from cefi.core.draws import Discarding, seeded
from cefi.core.errors import CefiError
from cefi.core.method_spec import Spec
from cefi.core.settings import CommonSettings, Group
from cefi.core.storage import Array
from cefi.protocol.guard import SIZE, TEXT, Exchange, Exchanges, Guard, Shape
from cefi.protocol.messages import Message, Tensors, from_json, to_json
from cefi.protocol.node import TENSORS, Agreed, Node
from cefi.protocol.participant import Label
from cefi.protocol.peers import Peers

POOLED_COUNTS, TEMPERATURE = "pooled_counts", "answer_temperature"  # among a node's tensors
Function = TypeVar("Function", bound=Callable[..., Tensors | None])


def operation(function: Function) -> Function:
    """Lets peers ask for `function(self, message)` by its name. It gives the reply's tensors."""
    vars(function)["draws"] = True
    return function


def replayable(function: Function) -> Function:
    """Marks an operation for `peers.repeating`. It may not draw: a graph cannot be seeded."""
    vars(function)["draws"] = False
    return function


class Part(ABC):
    """A method, or a stretch of one that several methods share."""

    def __init__(self, node: Node, settings: CommonSettings) -> None:
        self.node, self.settings = node, settings
        self.parts: list[Part] = [self]
        for name in dir(type(self)):
            if (draws := getattr(getattr(type(self), name), "draws", None)) is not None:
                node.offer(name, getattr(self, name), draws)

    @abstractmethod
    def fit(self, peers: Peers) -> None:
        """Leads the fit, at the coordinator."""

    def lead(self, peers: Peers) -> None:
        """Runs `fit` under the coordinator's own random state."""
        with seeded(self.node.seed, "lead", self.node.position):
            self.fit(peers)

    def messages(self) -> Exchanges:
        """What a member accepts from the network, for the operations that this class adds."""
        return {}

    def per_shared_sample(self, optional: bool = False) -> Shape:
        return Shape((self.node.agreed.shared_size, len(self.node.classes)), optional=optional)

    def per_class(self, optional: bool = False) -> Shape:
        return Shape((len(self.node.classes),), least=0, optional=optional)


@dataclass(frozen=True)
class Answer:
    """What a method gives for a batch of queries.

    Attributes:
        scores: `[N, C]`; the highest wins.
        logits: `[N, C]` of each participant that answered, by position.
        temperature: what the scores must be divided by to be log-probabilities.
    """

    scores: Array
    logits: dict[int, Tensor]
    temperature: float = 1

    @property
    def probabilities(self) -> Array:
        return (torch.tensor(self.scores) / self.temperature).softmax(1).numpy()


class Method(Part):
    """A way to cooperate. `cefi.protocol.abilities` has what only some methods can do.

    Attributes:
        Options: the model of the method's own settings, which `options` then holds.
        spec: what it is, needs and gives away.
        rule: that by which it combines several answers, if it has one.
        answers_with: the names of the node's tensors that a query needs. A classifier that is
            deployed gets these alone. None stands for all of them.
    """

    Options: ClassVar[type[Group]] = Group
    spec = Spec()
    rule: str | None = None
    answers_with: ClassVar[tuple[str, ...] | None] = None

    def __init__(self, node: Node, settings: CommonSettings, options: Any) -> None:
        self.options = options
        super().__init__(node, settings)

    @abstractmethod
    def query(self, inputs: Any, peers: Peers) -> Tensor:
        """Runs at the origin, and gives logits `[N, C]`."""

    def embed(self, inputs: Any) -> Tensor | None:
        """What leaves the origin for a query, `[N, E]`, for the analyses to study. Or None."""
        return None

    def blank(self, name: str, state: Tensors) -> nn.Module:
        """A module into which the stored `state` of the layer `name` fits."""
        raise CefiError(
            f"{type(self).__name__} keeps the layer {name!r}, so it needs a function "
            "`blank(self, name, state)` that builds a module for that layer's weights"
        )

    def loaded_layer(self, name: str, state: Tensors) -> nn.Module:
        with Discarding():
            layer = self.blank(name, state)
        try:
            layer.load_state_dict(state)
        except RuntimeError as error:
            raise CefiError(f"the layer {name!r} does not fit its module: {error}") from error
        return layer.to(self.node.processor).eval().requires_grad_(False)

    def restore(self, states: Mapping[str, Tensors]) -> None:
        """Take up what `Node.states` gave, at another time or in another process."""
        node, layers = self.node, dict(states)
        node.tensors = {name: v.to(node.processor) for name, v in layers.pop(TENSORS, {}).items()}
        node.layers = {name: self.loaded_layer(name, state) for name, state in layers.items()}

    def answer(self, inputs: Any, peers: Peers, rule: str | None = None) -> Answer:
        if rule:
            raise CefiError("under this method the origin answers alone, so no rule applies")
        logits = self.checked(self.query(inputs, peers), inputs)
        temperature = float(self.node.tensors.get(TEMPERATURE, 1))
        return Answer(logits.cpu().double().numpy(), {self.node.position: logits}, temperature)

    def assumed_counts(self, answer: Answer | None, peers: Peers) -> Array:
        """Gives `[C]`, in proportion to the mix of classes that `answer`, or any, assumes."""
        equal = torch.ones(len(self.node.classes))
        return self.node.tensors.get(POOLED_COUNTS, equal).cpu().double().numpy()

    def checked(self, logits: Tensor, inputs: Any) -> Tensor:
        wanted, who = [self.node.me.count(inputs), len(self.node.classes)], type(self).__name__
        if list(logits.shape) != wanted:
            raise CefiError(f"{who} gave logits of the shape {list(logits.shape)}, not {wanted}")
        if not logits.amax(1).isfinite().all():
            raise CefiError(f"{who} gave NaN or infinite logits")
        return logits

    # Every fit opens and closes in the same way.

    def coordinate(self, peers: Peers) -> None:
        """Leads a whole fit: it opens, runs and closes it."""
        self.open(peers)
        self.lead(peers)
        self.close(peers)

    def guard(self, members: int, shared_size: int) -> Guard:
        """Builds the check of all the messages that its parts and their base classes declare."""
        self.node.agreed = Agreed(members, shared_size)

        def declared() -> Exchanges:
            kinds = [(part, kind) for part in self.parts for kind in reversed(type(part).__mro__)]
            own = (vars(kind)["messages"](part) for part, kind in kinds if "messages" in vars(kind))
            return {name: exchange for found in own for name, exchange in found.items()}

        return Guard(declared, self.node.processor)

    def messages(self) -> Exchanges:
        return {
            "introduce": Exchange(reply={"class_names": TEXT, "sizes": SIZE}),
            "agree": Exchange({"class_names": TEXT}),
            "finish": Exchange(reply={"digests": TEXT}),
            "name_fit": Exchange({"digests": TEXT}),
        }

    def open(self, peers: Peers) -> None:
        """Agree on the classes."""
        replies = peers.ask_all("introduce").values()
        if len(sizes := {int(reply["sizes"]) for reply in replies}) > 1:
            raise CefiError(f"the participants' shared sets differ in size: {sorted(sizes)}")
        self.node.classes = union([to_json(reply["class_names"]) for reply in replies])
        if len(self.node.classes) < 2 and self.spec.cooperates:
            raise CefiError(f"fitting needs at least 2 classes, not {len(self.node.classes)}")
        peers.ask_all("agree", {"class_names": from_json(self.node.classes)})

    @operation
    def introduce(self, message: Message) -> Tensors:
        names, size = from_json(self.node.me.classes), torch.tensor(self.node.shared_size)
        return {"class_names": names, "sizes": size}

    @operation
    def agree(self, message: Message) -> None:
        self.node.classes = to_json(message["class_names"])

    def close(self, peers: Peers) -> None:
        """Name the fit, so that layers of different fits can be told apart."""
        digests = [to_json(reply["digests"]) for reply in peers.ask_all("finish").values()]
        fit = hashlib.sha256(repr((digests, self.node.classes)).encode()).hexdigest()[:32]
        peers.ask_all("name_fit", {"digests": from_json(fit)})

    @operation
    def finish(self, message: Message) -> Tensors:
        self.restore(self.node.states())  # so that stored layers answer just as fresh ones do
        return {"digests": from_json(self.node.digest())}

    @operation
    def name_fit(self, message: Message) -> None:
        self.node.fit = to_json(message["digests"])


def union(classes: list[list[Label]]) -> list[Label]:
    """Joins lists of classes into one sorted list, in which 3 and "3" are one class."""
    named = {str(label): label for own in reversed(classes) for label in own}
    spellings = defaultdict[str, set[str]](set)
    for name in named:
        spellings[_stem(name)].add(name)
    for alike in (names for names in spellings.values() if len(names) > 1):
        # They are two classes only if one model tells them apart.
        if not any(alike <= set(map(str, own)) for own in classes):
            first, second, *_ = (repr(named[name]) for name in sorted(alike))
            raise CefiError(
                f"the classes {first} and {second} differ only in type, case or spaces. Spell one "
                "class in one way everywhere, as through a Device's `classes`."
            )
    return sorted(named.values(), key=lambda label: (isinstance(label, str), label))


def _stem(name: str) -> str:
    text = re.sub(r"[\s_]", "", unicodedata.normalize("NFKC", name).casefold())
    return {"false": "0", "true": "1"}.get(text, re.sub(r"^(-?\d+)\.0*$", r"\1", text))


class SeesEveryone:
    """A part that breaks the boundary: it reads the others' nodes, and so needs one process."""

    _everyone: Mapping[int, Node] | None = None

    def meet(self, everyone: Mapping[int, Node]) -> None:
        self._everyone = everyone

    @property
    def everyone(self) -> Mapping[int, Node]:
        if self._everyone is None:
            raise CefiError(f"{type(self).__name__} needs all the participants in one process")
        return self._everyone
