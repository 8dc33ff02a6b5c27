"""Density ratios: scores that are comparable between devices that never saw each other's classes.

A device learns to tell its own classes from the shared set, taken as one more, background class.
With the class counts taken out, logit_c - logit_background estimates log p(x | c) / p_shared(x).
"""

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy, pad

from cefi.core.draws import seeded
from cefi.core.seeds import derive
from cefi.core.settings import RatioSettings, Settings
from cefi.methods import probes
from cefi.methods.members import Member, Teacher
from cefi.models.layers import Classifier
from cefi.models.training import infer

FLOOR = -15.0  # the log ratio of a class that the device lacks, and the least of any


def log_ratios(member: Member, settings: Settings, seed: int) -> Tensor:
    """`[S, C]`. Cross-fitted: no shared sample is scored by a classifier that trained on it."""
    own, shared = member.scale(member.own.features), member.scale(member.features)
    folds = min(settings.ratio.folds, len(shared))
    fold_of = torch.arange(len(shared), device=shared.device) % folds
    steps = probes.steps_for(len(shared), settings.ratio)

    scores = torch.empty_like(member.logits)
    for fold in range(folds):
        background, fold_seed = shared[fold_of != fold], derive(seed, "ratio", fold)
        model = _fit(own, member, background, steps, settings.ratio, fold_seed)
        logits = infer(model, shared[fold::folds])
        scores[fold::folds] = logits[:, :-1] - logits[:, -1:]
    return torch.where(member.class_counts > 0, scores.clamp(min=FLOOR), FLOOR)


def _fit(
    own: Tensor, member: Member, background: Tensor, steps: int, settings: RatioSettings, seed: int
) -> Classifier:
    classes, size, place = len(member.class_counts), settings.batch_size, own.device
    with seeded(seed, "layer"):
        model = Classifier(own.shape[1], settings.width, classes + 1, settings.dropout).to(place)
    # Half of a batch is background, so its share is 1 where the own classes' shares add up to 1.
    shares = pad(probes.log_shares(member.class_counts), (0, 1))

    def loss() -> Tensor:
        ours, theirs = (probes.draw(len(part), size, place) for part in (own, background))
        labels = pad(member.own.labels[ours], (0, size), value=classes)
        return cross_entropy(model(torch.cat([own[ours], background[theirs]])) + shares, labels)

    probes.train(model, loss, steps, settings, seed, "a density-ratio classifier")
    return model


def imitate(student: Tensor, teacher: Tensor, settings: Settings) -> Tensor:
    """Distillation beside a background logit of 0, which pins the ratios' level."""
    temperature = settings.co.temperature
    student, teacher = (pad(logits, (0, 1)) / temperature for logits in (student, teacher))
    return temperature**2 * cross_entropy(student, teacher.softmax(1))


RATIO = Teacher(log_ratios, imitate)
