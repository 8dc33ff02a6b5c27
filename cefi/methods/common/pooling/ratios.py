"""Density ratios: scores that are comparable between participants with different classes.

A participant learns to tell its own classes from the shared set, taken as a background class.
With the class counts taken out, logit_c - logit_background estimates log p(x | c) / p_shared(x).
"""

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy, pad

from cefi.core.draws import seeded
from cefi.core.seeds import derive
from cefi.methods.catalogue import Settings
from cefi.methods.common import probes
from cefi.methods.common.local_tensors import LocalTensors, Teacher
from cefi.methods.common.spec import RatioSettings
from cefi.models.layers import Perceptron
from cefi.models.training import infer

FLOOR = -15.0  # the log ratio of a class that the participant lacks, and the least of any


def log_ratios(local: LocalTensors, settings: Settings, seed: int) -> Tensor:
    """`[S, C]`. Cross-fitted: no shared sample is scored by a classifier that trained on it."""
    own, shared = local.scale(local.own.features), local.scale(local.features)
    folds = min(settings.ratio.folds, len(shared))
    fold_of = torch.arange(len(shared), device=shared.device) % folds
    steps = probes.steps_for(len(shared), settings.ratio)

    scores = torch.empty_like(local.logits)
    for fold in range(folds):
        background, fold_seed = shared[fold_of != fold], derive(seed, "ratio", fold)
        model = _fit(own, local, background, steps, settings.ratio, fold_seed)
        logits = infer(model, shared[fold::folds])
        scores[fold::folds] = logits[:, :-1] - logits[:, -1:]
    return floored(scores, local.class_counts)


def floored(scores: Tensor, class_counts: Tensor) -> Tensor:
    return torch.where(class_counts > 0, scores.clamp(min=FLOOR), FLOOR)


def _fit(
    own: Tensor,
    local: LocalTensors,
    background: Tensor,
    steps: int,
    settings: RatioSettings,
    seed: int,
) -> Perceptron:
    classes, size, processor = len(local.class_counts), settings.batch_size, own.device
    with seeded(seed, "layer"):
        model = Perceptron(own.shape[1], settings.width, classes + 1, settings.dropout).to(
            processor
        )
    # Half of a batch is background, so its share is 1 where the own classes' shares add up to 1.
    shares = pad(probes.log_shares(local.class_counts), (0, 1))

    def loss() -> Tensor:
        ours, theirs = (probes.draw(len(part), size, processor) for part in (own, background))
        labels = pad(local.own.labels[ours], (0, size), value=classes)
        return cross_entropy(model(torch.cat([own[ours], background[theirs]])) + shares, labels)

    probes.train(model, loss, steps, settings, seed, "a density-ratio classifier")
    return model


def imitate(student: Tensor, teacher: Tensor, settings: Settings) -> Tensor:
    """Distillation beside a background logit of 0, which pins the ratios' level."""
    temperature: float = settings.co.temperature
    student, teacher = (pad(logits, (0, 1)) / temperature for logits in (student, teacher))
    return temperature**2 * cross_entropy(student, teacher.softmax(1))


RATIO = Teacher(log_ratios, imitate, reads_records=True)
