"""The participants pool their scores on the shared set once, and each learns the pooled answer
beside its own labelled data. That is federated distillation, and the origin then answers alone.
"""

from collections.abc import Callable
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from cefi.core.draws import seeded
from cefi.core.imports import resolve
from cefi.core.seeds import derive
from cefi.core.settings import AugmentSettings, Group
from cefi.methods.catalogue import Settings
from cefi.methods.common import probes
from cefi.methods.common.confidence import temperature_of_student
from cefi.methods.common.local_tensors import LocalTensors, Teacher
from cefi.methods.common.stored_layers import blank_for
from cefi.methods.recipe import Recipe
from cefi.methods.rules import RuleContext, apply_rule, as_array
from cefi.models.augmentation import augmented
from cefi.models.layers import Perceptron
from cefi.models.training import Curve, infer
from cefi.protocol.guard import Exchange, Exchanges, Shape
from cefi.protocol.messages import Message, Tensors
from cefi.protocol.method import POOLED_COUNTS, TEMPERATURE, Method, operation
from cefi.protocol.node import Node
from cefi.protocol.peers import Peers


class Pooled(Method):
    """Distils the pooled scores into a new classifier, and into a copy of the head if it may."""

    Options: ClassVar[type[Group]] = Recipe
    spec = Recipe(alignment=None, teacher="ratio", output="pooled", rule="ratio").spec()

    @property
    def rounds(self) -> int:
        """The number of rounds. After the first, the students score in the local models' place."""
        return 1

    def fit(self, peers: Peers) -> None:
        for round_ in range(self.rounds):
            answers, counts = self.pooled_answers(peers, round_)
            peers.ask_all("learn", {"scores": answers, "class_counts": counts}, round_)

    def pooled_answers(self, peers: Peers, round_: int) -> tuple[Tensor, Tensor]:
        """Probabilities `[S, C]` to learn, and the federation's class counts."""
        scores, counts = self.pool(peers, round_)
        return (self.sharpening * scores).softmax(1).to(counts), counts.sum(0)

    @property
    def sharpening(self) -> float:
        return float(self.settings.pooled.sharpening)

    def pool(self, peers: Peers, round_: int = 0) -> tuple[Tensor, Tensor]:
        """The rule's scores `[S, C]`, and each participant's class counts `[K, C]`."""
        replies = peers.ask_all("score", round=round_).values()
        own, counts = (
            torch.stack([r[kind] for r in replies]) for kind in ("scores", "class_counts")
        )
        scores, rng = as_array(own), np.random.default_rng(derive(self.node.seed, "rule"))
        combined = apply_rule(scores, self.options.rule, RuleContext(as_array(counts), scores, rng))
        return torch.from_numpy(combined), counts

    @cached_property
    def local(self) -> LocalTensors:
        return LocalTensors.of(self.node, reads_records=True)

    @operation
    def score(self, message: Message) -> Tensors:
        node = self.node
        teacher: Teacher = resolve(self.options.code()["teacher"])
        scores = teacher.scores(self.local, self.settings, derive(node.seed, "co", node.position))
        return {"scores": scores, "class_counts": self.local.class_counts}

    @operation
    def learn(self, message: Message) -> None:
        node, local = self.node, self.local
        curve = self.study(Student(node, local, message, self.settings))
        shared, own = self._students_logits()
        if message.round < self.rounds - 1:
            local.logits = shared
            return
        temperature = temperature_of_student(
            as_array(shared), as_array(own), local.own.labels.cpu().numpy()
        )
        node.curves[f"device {node.position}"] = curve
        node.tensors[POOLED_COUNTS] = message["class_counts"]
        node.tensors[TEMPERATURE] = torch.tensor(temperature)
        del self.local

    def _students_logits(self) -> list[Tensor]:
        """Gives the student's logits on the shared set, and on the own records."""
        me, local, layers = self.node.me, self.local, self.node.layers
        views = [local.features, local.own.features]
        if "head" in layers:
            views = [me.features(part, layers["head"]) for part in (me.shared, me.records().inputs)]
        last = layers["tail" if "tail" in layers else "output"]
        return [infer(last, view) for view in views]

    def study(self, student: "Student") -> Curve:
        return student.from_scratch(self.node.me.may_tune_head)

    def query(self, inputs: Any, peers: Peers) -> Tensor:
        layers = self.node.layers
        return infer(layers["output"], self.node.me.features(inputs, layers.get("head")))

    def blank(self, name: str, state: Tensors) -> nn.Module:
        return self.node.me.head_copy() if name == "head" else blank_for(state)

    def lesson(self) -> dict[str, Shape]:
        return {"scores": self.per_shared_sample(), "class_counts": self.per_class()}

    def messages(self) -> Exchanges:
        return {
            "score": Exchange(reply=self.lesson(), rounds=self.rounds),
            "learn": Exchange(self.lesson(), rounds=self.rounds),
        }


class Student:
    """One participant's learning of the pool: probabilities `[S, C]`, and everyone's counts."""

    def __init__(self, node: Node, local: LocalTensors, pool: Message, settings: Settings) -> None:
        self.node, self.local, self.settings = node, local, settings.pooled
        self.augment, self.pooled_counts = settings.augment, pool["class_counts"]
        self.answers, self.seed = pool["scores"], derive(node.seed, "pooled", node.position)
        self.what = f"device {node.position}'s pooled layer"
        samples = (len(local.features) + len(local.own.labels)) // 2
        self.steps = probes.steps_for(samples, self.settings)
        # Own samples follow the participant's label shares, not the federation's. So adjusted,
        # they teach only what tells the own classes apart, and do not pull every answer to them.
        everyones = probes.log_shares(self.pooled_counts.clamp(min=1))
        self.skew = probes.log_shares(local.class_counts) - everyones

    def from_scratch(self, tune_head: bool) -> Curve:
        local, settings, scale = self.local, self.settings, self.local.scale
        own, shared = scale(local.own.features), scale(local.features)
        with seeded(self.seed, "layer"):
            layer = Perceptron(own.shape[1], settings.width, len(self.skew), settings.dropout)
        curve = self._learn(layer.to(own.device), own, shared)
        if tune_head and settings.head_steps:
            curve += self._tune(scale, layer)
        self.node.layers["output"] = probes.folded(scale, layer)
        return curve

    def from_tail(self, tail: nn.Module, tune_head: bool) -> Curve:
        self.node.layers["tail"] = tail.to(self.node.processor)
        curve = self._learn(tail, self.local.own.features, self.local.features)
        if tune_head and self.settings.head_steps:
            curve += self._tune(nn.Identity(), tail)
        return curve

    def _learn(self, layer: nn.Module, own: Tensor, shared: Tensor) -> Curve:
        loss = self._loss(layer, own, shared, self.settings.batch_size, AugmentSettings())
        return probes.train(layer, loss, self.steps, self.settings, self.seed, self.what)

    def _tune(self, scale: nn.Module, layer: nn.Module) -> Curve:
        me, settings = self.node.me, self.settings
        head = self.node.layers["head"] = me.head_copy().to(self.node.processor)
        model = nn.Sequential(head, nn.Flatten(), scale, layer)
        own, shared = me.packed(me.records().inputs), me.packed(me.shared)
        loss = self._loss(model, own, shared, settings.batch_size // 2, self.augment)
        tuning = settings.model_copy(update={"lr": settings.head_lr})
        steps, seed = min(2 * self.steps, settings.head_steps), derive(self.seed, "head")
        return probes.train(model, loss, steps, tuning, seed, self.what, me.takes_half)

    def _loss(
        self, model: nn.Module, own: Tensor, shared: Tensor, size: int, augment: AugmentSettings
    ) -> Callable[[], Tensor]:
        labels, processor, half = self.local.own.labels, own.device, max(1, size // 2)

        def loss() -> Tensor:
            ours = probes.draw(len(own), half, processor)
            theirs = probes.draw(len(shared), size, processor)
            logits = model(augmented(torch.cat([own[ours], shared[theirs]]), augment))
            pooled = cross_entropy(logits[half:], self.answers[theirs])
            return pooled + cross_entropy(logits[:half] + self.skew, labels[ours])

        return loss
