"""A device's local model, head and tail, and its training on private data."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from cefi.core.draws import seeded
from cefi.core.errors import CefiError
from cefi.core.imports import resolve
from cefi.core.registry import DEFAULT_HEADS, HEADS, code
from cefi.core.settings import AugmentSettings, LocalSettings, ModelSettings
from cefi.models.augmentation import augmented
from cefi.models.layers import Perceptron
from cefi.models.training import Curve, fit, infer, snapshot

HeadBuilder = Callable[[Tensor, ModelSettings], nn.Module]


def head_builder(head: str, modality: str) -> HeadBuilder:
    """From a name or an import path. `scratch` is the modality's usual head."""
    head = DEFAULT_HEADS[modality] if head == "scratch" else head
    builders = {name: ours.builder for name, ours in HEADS.items()}
    path = code("head", head, builders)
    for name, ours in HEADS.items():
        if ours.builder == path and modality not in ours.modalities:
            raise CefiError(f"the head {name!r} cannot take {modality} data")
    builder: HeadBuilder = resolve(path)
    return builder


class LocalModel(nn.Module):
    """The tail scores all of the task's classes, whichever of them the device holds."""

    def __init__(
        self, build_head: HeadBuilder, own: Tensor, classes: int, settings: ModelSettings
    ) -> None:
        super().__init__()
        self.head = build_head(own, settings).to(own.device)
        width = infer(self.head, own[:1]).shape[1]
        self.tail = Perceptron(width, settings.tail_width, classes, settings.dropout).to(own.device)

    def forward(self, inputs: Tensor) -> Tensor:
        logits: Tensor = self.tail(self.head(inputs))
        return logits


def validation_first(persons: Tensor, fraction: float) -> tuple[Tensor, int]:
    """The rows in a random order of their persons, and how many of the first are for validation."""
    ids, person_of = persons.unique(return_inverse=True)
    places = torch.randperm(len(ids)).argsort()[person_of]
    held = min(int(len(ids) * fraction), len(ids) - 2)
    return places.argsort(stable=True), int((places < held).sum())


def train_local(
    model: nn.Module,
    inputs: Tensor,
    labels: Tensor,
    settings: LocalSettings,
    seed: int,
    what: str = "a local model",
    checkpoint: Path | None = None,
    half: bool = False,
    augment: AugmentSettings = AugmentSettings(),  # noqa: B008 (frozen)
    persons: Tensor | None = None,
) -> Curve:
    """Trains until the validation loss stops falling; with no validation rows, for all epochs."""
    persons = torch.arange(len(labels)) if persons is None else persons.cpu()
    with seeded(seed, "validation"):
        order, held = validation_first(persons, settings.validation_fraction)
    order = order.to(labels.device)
    validation, first = order[:held], snapshot(model) if settings.refit else {}
    trained = partial(fit, model, settings=settings, seed=seed, what=what, half=half)

    def loss_on(samples: Tensor) -> Callable[[Tensor], Tensor]:
        return lambda rows: cross_entropy(
            model(augmented(inputs[samples[rows]], augment)), labels[samples[rows]]
        )

    def validation_loss() -> Tensor:
        return cross_entropy(infer(model, inputs[validation]), labels[validation])

    curve = trained(
        loss_on(order[held:]),
        len(order) - held,
        validation_loss=validation_loss if held else None,
        patience=settings.patience,
        checkpoint=checkpoint,
    )
    if not (held and settings.refit):
        return curve
    model.load_state_dict(first)
    best = min(range(len(curve)), key=lambda epoch: curve[epoch]["validation_loss"])
    again = checkpoint and checkpoint.with_stem(f"{checkpoint.stem}-refit")
    return curve + trained(loss_on(order), len(order), checkpoint=again, last_epoch=best + 1)
