"""What only some methods can do. A method has an ability if its class inherits from it."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar

from torch import Tensor

from cefi.core.storage import Array
from cefi.protocol.messages import Tensors
from cefi.protocol.method import Answer
from cefi.protocol.peers import Peers


class Adapting(ABC):
    """Learns from the origin's unlabelled queries, and sends nothing for that.

    Attributes:
        adapts: the names of the node's tensors that `adapt` changes.
    """

    adapts: ClassVar[tuple[str, ...]]

    @abstractmethod
    def adapt(self, inputs: Any) -> None:
        """Learns what share of queries like `inputs` comes from other sites."""

    @property
    @abstractmethod
    def foreign_share(self) -> float:
        """The share of its queries that the origin expects to come from other sites."""


class Screening(ABC):
    """Tries each peer on the origin's own labelled rows, and drops those that harm it."""

    @abstractmethod
    def screening(self) -> dict[int, tuple[str, float, float]] | None:
        """Gives, by peer, why it was dropped, and an accuracy without it and with it.

        The reason is empty for a peer that was kept. An origin without rows judges by its model,
        and its accuracies are NaN. None means that it had neither.
        """


class Withdrawing(ABC):
    """Lets a member join or leave with no new message from the others.

    Attributes:
        founders: at the coordinator of a join, the position that each member had in the fit that is
            being joined. Only those after them are asked for a message.
    """

    founders: list[int] | None = None

    @abstractmethod
    def can_be_joined(self, members: int) -> bool:
        """Says whether the restored fit is of so many members, and of today's shared set."""

    @abstractmethod
    def withdraw(self, position: int, kept: Tensors) -> None:
        """Answers as if the one at `position`, who `kept` these tensors, had never taken part."""


class LearningAtHome(ABC):
    """Learns from the origin's own labelled rows too, and can say what they alone are worth."""

    @abstractmethod
    def without_peers(self, inputs: Any) -> Tensor | None:
        """Gives the logits `[N, C]` that it would give with no peer, if its layers can tell."""

    @abstractmethod
    def left_out(self) -> tuple[Tensor, Tensor, Tensor] | None:
        """Gives probabilities `[N, C]` for own labelled rows, each as if it had been left out.

        The rows' classes `[N]` come second, as numbers of the federation's classes. Their places
        `[N]` come third: in `me.unseen()`, or in `me.records()` if that is None. It gives None
        where it has no rows, or its layers cannot tell.
        """


class Polling(ABC):
    """Asks the peers about each query, and combines their answers by a rule."""

    @property
    @abstractmethod
    def awaits_rule(self) -> bool:
        """Whether it has no rule of its own, so that the benchmark tries each."""

    @abstractmethod
    def without_each(self, answer: Answer, peers: Peers, rule: str | None) -> dict[int, Answer]:
        """Gives, by peer, what `answer` would have been without that peer."""

    @abstractmethod
    def plain_vote(self, answer: Answer, peers: Peers) -> Array:
        """Gives the probabilities `[N, C]` by a plain vote of those who gave `answer`."""

    @abstractmethod
    def forget(self) -> None:
        """Frees what it has worked out for its rules."""
