"""Methods under which several participants answer each query, and a rule combines their answers."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from cefi.core.seeds import derive
from cefi.core.storage import Array
from cefi.methods.catalogue import Settings
from cefi.methods.common.confidence import temperature_of_rule
from cefi.methods.count_rules import count_vote, on_one_scale
from cefi.methods.rules import (
    FACTS,
    RuleContext,
    apply_rule,
    as_array,
    needs_of,
    soft_vote,
    softmax,
)
from cefi.protocol.abilities import Polling
from cefi.protocol.guard import Exchange, Exchanges, Shape
from cefi.protocol.messages import Message, Tensors
from cefi.protocol.method import Answer, Method, operation
from cefi.protocol.node import Node
from cefi.protocol.peers import Peers

DEFAULT_RULE = "min_energy"
KEPT_AS = {"class_counts": "class_counts", "scores": "shared_logits"}


class Ensemble(Method, Polling):
    """Write `poll` in place of `query`.

    Some rules read facts about each participant: `node.tensors["class_counts"]`, which is there by
    default, and `node.tensors["shared_logits"]`, its answers `[S, C]` on the shared set.

    Without a `rule` of its own, the benchmark tries each of an experiment's.
    """

    def __init__(self, node: Node, settings: Settings, options: Any) -> None:
        super().__init__(node, settings, options)
        self._memos: dict[tuple[str, tuple[int, ...]], RuleContext] = {}

    @property
    def awaits_rule(self) -> bool:
        """Whether it polls its peers, and leaves the rule to whoever asks."""
        return not self.rule

    @abstractmethod
    def poll(self, inputs: Any, peers: Peers) -> dict[int, Tensor]:
        """Runs at the origin, and gives the logits `[N, C]` of each who answered, by position."""

    def query(self, inputs: Any, peers: Peers) -> Tensor:
        return torch.from_numpy(self.answer(inputs, peers).scores)

    def polled(self, inputs: Any, peers: Peers) -> dict[int, Tensor]:
        return {k: self.checked(logits, inputs) for k, logits in self.poll(inputs, peers).items()}

    def answer(self, inputs: Any, peers: Peers, rule: str | None = None) -> Answer:
        return self.combined(self.polled(inputs, peers), peers, rule)

    def combined(self, logits: dict[int, Tensor], peers: Peers, rule: str | None = None) -> Answer:
        rule = rule or self.rule or DEFAULT_RULE
        key = (rule, tuple(logits))
        if (known := self._memos.get(key)) is None:
            known = RuleContext(**self.facts(needs_of(rule), list(logits), peers))
            if lost := logits.keys() & peers.failed.keys():  # they answered, and then went away
                return self.combined({k: logits[k] for k in logits if k not in lost}, peers, rule)
            self._memos = {key: known}  # only the last, since it may be large
        rng = np.random.default_rng(derive(self.node.seed, "rule", self.node.position))
        context = RuleContext(known.class_counts, known.shared_logits, rng, memo=known.memo)
        scores = apply_rule(torch.stack(list(logits.values())), rule, context)
        return Answer(scores, logits, temperature_of_rule(rule, context))

    def without_each(self, answer: Answer, peers: Peers, rule: str | None) -> dict[int, Answer]:
        """Gives, for each peer that has answered, what the answer would be without it."""
        logits = answer.logits
        return {
            peer: self.combined({k: logits[k] for k in logits if k != peer}, peers, rule)
            for peer in logits
            if peer != self.node.position
        }

    def plain_vote(self, answer: Answer, peers: Peers) -> Array:
        """Gives probabilities `[N, C]` by a vote, which depends less on the shared set."""
        logits = as_array(torch.stack(list(answer.logits.values())))
        counts = self._counts(list(answer.logits), peers)
        return softmax((soft_vote if counts is None else count_vote)(logits, RuleContext(counts)))

    def assumed_counts(self, answer: Answer | None, peers: Peers) -> Array:
        members = answer.logits if answer else {self.node.position, *self._told("class_counts")}
        counts = self._counts(list(members), peers)
        return super().assumed_counts(answer, peers) if counts is None else counts.sum(axis=0)

    def _counts(self, members: Sequence[int], peers: Peers) -> Array | None:
        """Gives the members' class counts, if the method's own rule reads them."""
        kinds = {"class_counts"} & {*needs_of(self.rule or DEFAULT_RULE)}
        return self.facts(list(kinds), members, peers).get("class_counts")

    def _told(self, kind: str) -> list[int]:
        """The positions of those whose facts of this kind it holds."""
        names = (name.partition("/") for name in self.node.tensors)
        return [int(position) for first, _, position in names if first == kind and position]

    def forget(self) -> None:
        """Frees what was worked out for the last query."""
        self._memos = {}

    def facts(self, kinds: Sequence[str], members: Sequence[int], peers: Peers) -> dict[str, Any]:
        """Gives the fields of a rule's context, and asks for what it has not been told yet."""
        kept, found = self.node.tensors, {}
        for kind in kinds:
            asked = [k for k in members if f"{kind}/{k}" not in kept]
            kept |= self._gather(kind, asked, peers)
            if all(f"{kind}/{k}" in kept for k in members):
                found[KEPT_AS[kind]] = as_array(torch.stack([kept[f"{kind}/{k}"] for k in members]))
        if "class_counts" in found:
            found["class_counts"] = on_one_scale(found["class_counts"])
        return found

    def _gather(self, kind: str, members: Sequence[int], peers: Peers) -> dict[str, Tensor]:
        replies = peers.ask(dict.fromkeys(members, Message(f"tell_{kind}"))) if members else {}
        return {f"{kind}/{k}": reply[kind] for k, reply in replies.items() if reply.tensors}

    def share(self, kinds: Sequence[str], peers: Peers) -> None:
        """Tells each member the facts of all the others, since anyone may be an origin."""
        for kind in kinds:
            told = self._gather(kind, peers.members, peers)
            others = {
                k: {n: v for n, v in told.items() if n != f"{kind}/{k}"} for k in peers.members
            }
            peers.ask({k: Message("note", facts, read_only=True) for k, facts in others.items()})

    def close(self, peers: Peers) -> None:
        peers.ask_all("count_classes")
        self.share([kind for kind in FACTS if self.rule and kind in needs_of(self.rule)], peers)
        super().close(peers)

    @operation
    def count_classes(self, message: Message) -> None:
        self.node.tensors.setdefault("class_counts", self.node.class_counts)

    @operation
    def tell_class_counts(self, message: Message) -> Tensors:
        return {"class_counts": self.node.tensors["class_counts"]}

    @operation
    def tell_scores(self, message: Message) -> Tensors:
        kept = self.node.tensors
        return {"scores": kept["shared_logits"]} if "shared_logits" in kept else {}

    @operation
    def note(self, message: Message) -> None:
        self.node.tensors |= message.tensors

    def classifying(self, kind: str, query: Shape) -> Exchange:
        logits = Shape(("N", len(self.node.classes)))
        return Exchange({kind: query}, {"logits": logits}, in_queries=True)

    def messages(self) -> Exchanges:
        scores = self.per_shared_sample(optional=True)
        facts = {"class_counts": self.per_class(optional=True), "scores": scores}

        def note(answerer: int) -> Exchange:
            others = [k for k in range(self.node.agreed.members) if k != answerer]
            return Exchange({f"{kind}/{k}": facts[kind] for kind in facts for k in others})

        return {
            "count_classes": Exchange(),
            "tell_class_counts": Exchange({}, {"class_counts": self.per_class()}, in_queries=True),
            "tell_scores": Exchange({}, {"scores": scores}, in_queries=True),
            "note": note,
        }
