"""CO layers (Sec. III-D): each device learns its own teacher's scores from the consensus space."""

from collections.abc import Sequence
from math import ceil

import torch
from torch import Tensor

from cefi.core.draws import seeded
from cefi.core.registry import RULE_NEEDS
from cefi.core.seeds import derive
from cefi.core.settings import Settings
from cefi.methods.channel import Channel
from cefi.methods.members import Member, Output, Teacher
from cefi.models.layers import Classifier
from cefi.models.training import fit, infer


def train(
    members: Sequence[Member],
    teacher: Teacher,
    rule: str | None,
    settings: Settings,
    channel: Channel,
    seed: int,
) -> list[Output]:
    outputs = [
        _distil(
            member, teacher, settings, derive(seed, "co", device), f"device {device}'s CO layer"
        )
        for device, member in enumerate(members)
    ]
    if not rule:
        return outputs
    # Any device may be an origin, so each tells all the others what the rule must know.
    for device, (member, output) in enumerate(zip(members, outputs, strict=True)):
        known = {"class_counts": member.class_counts, "scores": shared_answers(member, output)}
        for kind in RULE_NEEDS.get(rule, known):
            channel.broadcast(kind, known[kind], len(members), sender=device)
    return outputs


def shared_answers(member: Member, output: Output) -> Tensor:
    assert member.embeddings is not None
    return infer(output.layer, member.embeddings)


def _distil(member: Member, teacher: Teacher, settings: Settings, seed: int, what: str) -> Output:
    assert member.embeddings is not None
    inputs, targets, co = member.embeddings, teacher.scores(member, settings, seed), settings.co
    if member.in_distribution is not None:
        inputs, targets = inputs[member.in_distribution], targets[member.in_distribution]
    epochs = ceil(teacher.min_steps / ceil(len(inputs) / co.batch_size))
    co = co.model_copy(update={"epochs": max(co.epochs, epochs)})
    with seeded(seed, "layer"):
        layer = Classifier(inputs.shape[1], co.width, targets.shape[1], co.dropout).to(
            inputs.device
        )

    def loss(rows: Tensor) -> Tensor:
        return teacher.loss(layer(inputs[rows]), targets[rows], settings)

    return Output(layer, fit(layer, loss, len(inputs), co, seed, what))


def query(
    layers: dict[int, torch.nn.Module], embedding: Tensor, origin: int, channel: Channel
) -> Tensor:
    """Sec. III-E: the origin's embedding goes to each device, and logits `[K, N, C]` come back."""
    answers = []
    for device, layer in layers.items():
        received = channel.send("embedding", embedding, origin, device)
        answers.append(channel.send("logits", infer(layer, received), device, origin))
    return torch.stack(answers)
