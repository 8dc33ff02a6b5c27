"""Output layers that answer alone: the devices pool their scores on the shared set once, and each
learns the pooled answer beside its own labelled data. That is federated distillation."""

import copy
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from cefi.core.draws import seeded
from cefi.core.seeds import derive
from cefi.core.settings import PooledSettings, Settings
from cefi.methods import probes
from cefi.methods.channel import Channel
from cefi.methods.members import Member, Output, Teacher, TunableHead
from cefi.methods.rules import RuleContext, apply_rule, as_array
from cefi.models.layers import Classifier
from cefi.models.training import Curve


@dataclass(frozen=True)
class Pool:
    """What the aggregator sends back: probabilities `[S, C]`, and all devices' class counts."""

    answers: Tensor
    class_counts: Tensor


def train(
    members: Sequence[Member],
    teacher: Teacher,
    rule: str,
    settings: Settings,
    channel: Channel,
    seed: int,
    own_tails: bool = False,
) -> list[Output]:
    """Each device trains a new classifier, and then a copy of its head with it, if it has one.

    With `own_tails`, in DS-FL's style, it goes on training a copy of its own tail instead.
    """
    pool = _pool(members, teacher, rule, settings, channel, seed)
    learn = Student.from_own_tail if own_tails else Student.from_scratch
    return [
        learn(Student(member, pool, settings.pooled, seed, device))
        for device, member in enumerate(members)
    ]


train_own_tails = partial(train, own_tails=True)


def _pool(
    members: Sequence[Member],
    teacher: Teacher,
    rule: str,
    settings: Settings,
    channel: Channel,
    seed: int,
) -> Pool:
    own = [teacher.scores(m, settings, derive(seed, "co", k)) for k, m in enumerate(members)]
    scores = as_array(torch.stack(channel.gather("scores", own)))
    counts = torch.stack(channel.gather("class_counts", [m.class_counts for m in members]))

    context = RuleContext(as_array(counts), scores, np.random.default_rng(derive(seed, "rule")))
    combined = torch.from_numpy(apply_rule(scores, rule, context))
    answers = (settings.pooled.sharpening * combined).softmax(1).to(own[0])
    return Pool(
        channel.broadcast("scores", answers, len(members)),
        channel.broadcast("class_counts", counts.sum(0).to(counts.dtype), len(members)),
    )


class Student:
    """One device's learning of the pool."""

    def __init__(
        self, member: Member, pool: Pool, settings: PooledSettings, seed: int, device: int
    ) -> None:
        self.member, self.pool, self.settings = member, pool, settings
        self.seed, self.what = derive(seed, "pooled", device), f"device {device}'s pooled layer"
        self.steps = probes.steps_for(
            (len(member.features) + len(member.own.labels)) // 2, settings
        )
        # Own samples follow the device's label shares, not the federation's. So adjusted, they
        # teach only what tells the own classes apart, and do not pull every answer towards them.
        everyones = probes.log_shares(pool.class_counts.clamp(min=1))
        self.skew = probes.log_shares(member.class_counts) - everyones

    def from_scratch(self) -> Output:
        member, settings, scale = self.member, self.settings, self.member.scale
        own, shared = scale(member.own.features), scale(member.features)
        with seeded(self.seed, "layer"):
            layer = Classifier(own.shape[1], settings.width, len(self.skew), settings.dropout)
        curve = self._learn(layer.to(own.device), own, shared)
        if not member.own.head or not settings.head_steps:
            return Output(probes.folded(scale, layer), curve)
        head, more = self._tune(member.own.head, scale, layer)
        return Output(probes.folded(scale, layer), curve + more, head)

    def from_own_tail(self) -> Output:
        if self.member.tail is None:
            return self.from_scratch()
        tail = copy.deepcopy(self.member.tail)
        return Output(tail, self._learn(tail, self.member.own.features, self.member.features))

    def _learn(self, layer: nn.Module, own: Tensor, shared: Tensor) -> Curve:
        loss = self._loss(layer, own, shared, self.settings.batch_size)
        return probes.train(layer, loss, self.steps, self.settings, self.seed, self.what)

    def _tune(
        self, tunable: TunableHead, scale: nn.Module, layer: nn.Module
    ) -> tuple[nn.Module, Curve]:
        settings = self.settings
        head = copy.deepcopy(tunable.module).to(self.skew.device)
        model = nn.Sequential(head, nn.Flatten(), scale, layer)
        loss = self._loss(
            model, tunable.own_inputs, tunable.shared_inputs, settings.batch_size // 2
        )
        tuning = settings.model_copy(update={"lr": settings.head_lr})
        steps = min(2 * self.steps, settings.head_steps)
        return head, probes.train(model, loss, steps, tuning, derive(self.seed, "head"), self.what)

    def _loss(
        self, model: nn.Module, own: Tensor, shared: Tensor, size: int
    ) -> Callable[[], Tensor]:
        labels, place, half = self.member.own.labels, own.device, max(1, size // 2)

        def loss() -> Tensor:
            ours, theirs = probes.draw(len(own), half, place), probes.draw(len(shared), size, place)
            logits = model(torch.cat([own[ours], shared[theirs]]))
            pooled = cross_entropy(logits[half:], self.pool.answers[theirs])
            return pooled + cross_entropy(logits[:half] + self.skew, labels[ours])

        return loss
