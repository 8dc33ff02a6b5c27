"""A federation at work, while one of its members takes notes on another."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import torch
from torch import Tensor

from cefi.core.errors import CefiError
from cefi.methods.catalogue import Settings
from cefi.methods.cefi_auto.claims import Claims
from cefi.privacy.pairs import Estimate, from_fit, recoloured
from cefi.privacy.transcript import Transcript, by_sample
from cefi.protocol.cluster import LocalCluster
from cefi.protocol.defence import ANSWERS, Defence
from cefi.protocol.messages import Message, to_json
from cefi.protocol.method import Answer, Method
from cefi.protocol.packing import unpacked
from cefi.protocol.participant import Label
from cefi.protocol.transport import Wrap


@dataclass(frozen=True)
class Intercepted:
    """What the party has to go on, about the victim's queries.

    Attributes:
        messages: `[N, E]`, what came for each query.
        shared_messages: `[S, E]`, what would come for shared samples, as far as the party can tell.
        shared: `[S, ...]`, the secret for each of those: the sample itself, or its attribute.
    """

    messages: Tensor
    shared_messages: Tensor
    shared: Tensor
    transcript: Transcript
    settings: Settings
    seed: int


class AttackSetup:
    """Fits the federation that `assemble` builds around a tap. The party follows the protocol.

    Args:
        classes: the columns of all the scores that it gives. By default they are the party's own.
    """

    def __init__(
        self,
        assemble: Callable[[Wrap], LocalCluster[Method]],
        party: int,
        victim: int,
        classes: Sequence[Label] | None = None,
    ) -> None:
        self.party, self.victim, self.transcript = party, victim, Transcript(party)
        self.cluster = assemble(self.transcript.tap)
        members = self.cluster.members
        if party == victim or not {party, victim} <= set(members):
            raise CefiError(f"attack.party and attack.victim must be two of the devices {members}")
        self.node = self.cluster.nodes[party]
        self.classes = classes or self.node.me.classes
        self.settings = self.cluster.instances[party].settings
        self.cluster.fit()

    def _ask(self, stage: str, origin: int, inputs: Any) -> Answer:
        self.transcript.stage = stage
        return self.cluster.answer(origin, inputs)[0]

    def _from_victim(self, stage: str, inputs: Any) -> Tensor | None:
        """It lets the victim ask."""
        self._ask(stage, self.victim, inputs)
        count = self.cluster.nodes[self.victim].me.count(inputs)
        return by_sample(_about_queries(self.transcript.received(stage, self.victim)), count)

    def intercept(self, inputs: Any) -> tuple[Tensor, Tensor, Tensor] | None:
        """The messages for the victim's queries; those for shared samples, and the rows of these.

        None if nothing comes for a query.
        """
        if (messages := self._from_victim("queries", inputs)) is None:
            return None
        for found in self._estimates():
            if found.messages.shape[1] == messages.shape[1]:
                known = found.messages if found.is_exact else recoloured(found.messages, messages)
                return messages, known, found.rows
        raise CefiError(
            "the party has seen nothing like the victim's queries for the shared samples. "
            "Set attack.known_queries to give it that."
        )

    def _estimates(self) -> Iterator[Estimate]:
        """Of the victim's messages for the shared set, the best first."""
        rows = torch.arange(self.node.shared_size, device=self.node.processor)
        victim, own_method = (self.cluster.instances[k] for k in (self.victim, self.party))
        is_told = self.settings.attack.known_queries
        if is_told and (known := self._from_victim("known", victim.node.me.shared)) is not None:
            yield Estimate(rows, known)
        if found := from_fit(self.transcript, self.victim, self.node, self.settings):
            yield replace(found, messages=self._as_defended(found.messages))
        # The party's own messages are like the victim's, or the same where nothing is embedded.
        sent = _about_queries(self.transcript.sent(self._probed, self.victim))
        if (own := by_sample(sent, len(rows))) is not None:
            yield Estimate(rows, own, is_exact=own_method.embed(self.node.me.shared) is None)

    def _as_defended(self, embeddings: Tensor) -> Tensor:
        defence = Defence.of(self.cluster.instances[self.party], is_query=True)
        return unpacked(defence.packed(Message("", {"embedding": embeddings})))["embedding"]

    @cached_property
    def _probed(self) -> str:
        """The stage in which the party has asked the shared samples as its own queries."""
        self._ask("probe", self.party, self.node.me.shared)
        return "probe"

    def told_scores(self) -> Tensor | None:
        """`[S, C]`: the last scores of the shared set that the victim has sent in the fit."""
        replies = [crossing.reply for crossing in self.transcript.asked("fit", self.victim)]
        # Under `cefi_strict`, the leader passes each member's scores on to the others.
        passed_on = [
            Message("", {"scores": message[name]})
            for peer in self.cluster.members
            for message in self.transcript.received("fit", peer)
            if (name := f"scores/{self.victim}") in message.tensors
        ]
        # Under `cefi_auto`, it passes all the members' claims on in one message.
        passed_on += [
            Message("", self._claims_in(message).tensors())
            for message in self.transcript.received("fit", self.cluster.coordinator)
            if message.operation == "learn_claims"
        ]
        return self._scores([*passed_on, *replies], self.node.shared_size)

    def made_up_rows(self) -> Tensor | None:
        """`[R, columns]`: those that the victim has sent, itself or through the leader."""
        ways = (self.victim, "made_up"), (self.cluster.coordinator, f"made_up/{self.victim}")
        for sender, name in ways:
            for message in self.transcript.received("fit", sender):
                if name in message.tensors:
                    return message[name]
        return None

    def _claims_in(self, message: Message) -> Claims:
        return Claims.of(message.tensors, self.node.shared_features).by_position()[self.victim]

    def shared_answers(self) -> Tensor | None:
        """`[S, C]`: the victim's answers to the shared set: in queries, or else in the fit."""
        replied = self._scores(
            _about_queries(self.transcript.received(self._probed, self.victim)),
            self.node.shared_size,
        )
        return self.told_scores() if replied is None else replied

    def consult(self, inputs: Any) -> tuple[Tensor, Tensor | None]:
        """The federation's scores for the party's queries, and the victim's own, if it gave any."""
        answer = self._ask("candidates", self.party, inputs)
        replies = _about_queries(self.transcript.received("candidates", self.victim))
        scores = torch.from_numpy(answer.scores).float().to(self.node.processor)
        return self._by_number(scores, self.node.classes), self._scores(replies, len(scores))

    def _scores(self, messages: list[Message], count: int) -> Tensor | None:
        for message in reversed(messages):
            named = message.tensors.get("class_names")
            classes = self.node.classes if named is None else to_json(named)
            for name in (*ANSWERS, *message.tensors):
                found = message.tensors.get(name, torch.empty(0))
                if found.shape == (count, len(classes)) and found.is_floating_point():
                    return self._by_number(found.float(), classes)
        return None

    def _by_number(self, scores: Tensor, classes: list[Any]) -> Tensor:
        """In the order of `self.classes`. One that is not named comes last."""
        scores = scores.nan_to_num(neginf=-1e4)
        lowest = scores.amin(1, keepdim=True).clamp(max=0)
        places = {str(label): place for place, label in enumerate(classes)}
        columns = [places.get(str(label), -1) for label in self.classes]
        return torch.cat([scores, lowest], 1)[:, columns]


def _about_queries(messages: list[Message]) -> list[Message]:
    """Not the facts that a rule asks for beside them."""
    return [message for message in messages if not message.operation.startswith("tell_")]
