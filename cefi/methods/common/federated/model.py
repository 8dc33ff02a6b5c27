"""The shape of every federated model, the mean of several, and the training of one in turns."""

import math
from collections.abc import Callable, Mapping

import torch
from torch import Tensor, nn

from cefi.core.draws import seeded
from cefi.core.seeds import derive
from cefi.core.settings import AugmentSettings
from cefi.methods.catalogue import Settings
from cefi.methods.common.federated.spec import FedEtSettings
from cefi.models.augmentation import augmented
from cefi.models.layers import Perceptron
from cefi.models.local import HeadBuilder
from cefi.models.optimiser import State
from cefi.models.training import Learner, cosine, infer


class FederatedModel(nn.Module):
    """Any head, ending in a representation layer whose shape all the models share."""

    def __init__(self, head: HeadBuilder, public: Tensor, classes: int, settings: Settings) -> None:
        super().__init__()
        width = settings.fed_et.representation_width
        body = head(public, settings.model).to(public.device)
        features = infer(body, public[:1]).shape[1]
        self.body = nn.Sequential(body, nn.Linear(features, width), nn.ReLU())
        self.representation = Perceptron(width, width, classes, dropout=0)
        self.to(public.device)

    def forward(self, inputs: Tensor) -> Tensor:
        logits: Tensor = self.representation(self.body(inputs))
        return logits


class RunningMean:
    """A mean of model states that holds one state at a time. BatchNorm's buffers count too."""

    def __init__(self) -> None:
        self._sums: State = {}
        self._weight = 0.0

    def add(self, state: Mapping[str, Tensor], weight: float = 1) -> None:
        for name, value in state.items():
            self._sums[name] = self._sums.get(name, 0) + weight * value.double()
        self._weight += weight

    def load_into(self, model: nn.Module) -> None:
        mean = {name: total / self._weight for name, total in self._sums.items()}
        model.load_state_dict(mean)


def draw(count: int, wanted: int, seed: int, round_: int, who: int) -> Tensor:
    """Row numbers, cycling through the rows where they are too few."""
    with seeded(seed, "draw", round_, who):
        passes = [torch.randperm(count) for _ in range(math.ceil(wanted / count))]
    return torch.cat(passes)[:wanted]


class RoundTrainer:
    """Trains one model again and again, each time on other samples and with a fresh optimiser.

    A turn's samples are copied into tensors that stay in place, so one CUDA graph serves all turns.
    `loss` takes the model's logits, and the same rows of each of the targets.
    """

    def __init__(
        self,
        model: nn.Module,
        loss: Callable[..., Tensor],
        settings: FedEtSettings,
        augment: AugmentSettings,
        half: bool,
    ) -> None:
        self.model, self.settings = model, settings
        self.samples = samples = list[Tensor]()

        def batch_loss(rows: Tensor) -> Tensor:
            inputs, *targets = (column[rows] for column in samples)
            return loss(model(augmented(inputs, augment)), *targets)

        self.learner = Learner(model, batch_loss, settings.weight_decay, half, settings.optimiser)

    def take(self, samples: list[Tensor], seed: int, round_: int, who: int, what: str) -> None:
        """One pass over `[inputs, *targets]`. The rate follows a cosine over the rounds."""
        settings, optimiser = self.settings, self.learner.optimiser
        if not self.samples:
            self.samples += map(torch.empty_like, samples)
        for place, column in zip(self.samples, samples, strict=True):
            place.copy_(column)
        optimiser.restart()
        optimiser.lr.fill_(cosine(settings.lr, settings.final_lr, round_ / settings.rounds))
        seed, what = derive(seed, "train", round_, who), f"{what} in round {round_ + 1}"
        self.learner.epoch(len(samples[0]), settings.batch_size, seed, 0, what)
