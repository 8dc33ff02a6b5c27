"""The one training loop: Adam, a cosine schedule, early stopping, and exact resumption."""

import math
from collections.abc import Callable
from pathlib import Path

import torch
from torch import Tensor, nn

from cefi.core.draws import seeded
from cefi.core.errors import CefiError
from cefi.core.progress import tracked
from cefi.core.replay import Replayed
from cefi.core.settings import Training
from cefi.models.checkpoints import Checkpoint
from cefi.models.optimiser import OPTIMISERS, Optimiser, State

Curve = list[dict[str, float]]


def batches(
    count: int,
    size: int,
    processor: torch.device,
    whole_only: bool = False,
    generator: torch.Generator | None = None,
) -> list[Tensor]:
    """Shuffled row numbers. A last batch of one is dropped, since BatchNorm cannot take it."""
    parts = list(torch.randperm(count, generator=generator).to(processor).split(size))
    short = len(parts[-1]) < (size if whole_only else 2)
    return parts[:-1] if short and len(parts) > 1 else parts


def cosine(first: float, final: float, progress: float) -> float:
    return final + (first - final) * (1 + math.cos(math.pi * progress)) / 2


def anneal(optimiser: Optimiser, settings: Training, epoch: int) -> None:
    optimiser.lr.fill_(cosine(settings.lr, settings.final_lr, epoch / settings.epochs))


def descend(optimiser: Optimiser, loss: Tensor) -> Tensor:
    optimiser.zero_grad()
    loss.backward()
    optimiser.step()
    return loss.detach()


def finite_mean(losses: list[Tensor], what: str) -> float:
    mean = torch.stack(losses).mean().item()
    if not math.isfinite(mean):
        raise CefiError(f"the loss of {what} became NaN or infinite. Try a lower learning rate.")
    return mean


@torch.no_grad()
def infer(model: nn.Module, inputs: Tensor, batch_size: int = 256) -> Tensor:
    model.eval()
    if inputs.shape[0] <= batch_size:  # in one piece, so that ONNX can have any number of rows
        whole: Tensor = model(inputs)
        return whole
    return torch.cat([model(batch) for batch in inputs.split(batch_size)])


def snapshot(model: nn.Module) -> State:
    return {name: value.detach().clone() for name, value in model.state_dict().items()}


class Learner:
    """A model with its optimiser and its step. On a GPU, the step's graph lives as long as this.

    `batch_loss` maps row numbers to a loss. With `half`, it is computed under bfloat16 autocast.
    """

    def __init__(
        self,
        model: nn.Module,
        batch_loss: Callable[[Tensor], Tensor],
        weight_decay: float,
        half: bool = False,
        kind: str = "adam",
    ) -> None:
        self.model, self.processor = model, next(model.parameters()).device
        self.optimiser = optimiser = OPTIMISERS[kind](model.parameters(), weight_decay)
        if half:
            # A graph would keep a cached copy of the weights for good.
            autocast = torch.autocast(self.processor.type, torch.bfloat16, cache_enabled=False)
            batch_loss = autocast(batch_loss)
        self.step = Replayed(lambda rows: descend(optimiser, batch_loss(rows)), self.processor)

    def epoch(self, count: int, batch_size: int, seed: int, number: int, what: str) -> float:
        """One pass over `count` shuffled rows, and its mean loss."""
        self.model.train()
        with seeded(seed, "epoch", number):
            losses = [self.step(rows) for rows in batches(count, batch_size, self.processor)]
        self.optimiser.zero_grad()  # gradients are as large as the model
        return finite_mean(losses, what)


def fit(
    model: nn.Module,
    batch_loss: Callable[[Tensor], Tensor],
    count: int,
    settings: Training,
    seed: int,
    what: str,
    validation_loss: Callable[[], Tensor] | None = None,
    patience: int = 0,
    checkpoint: Path | None = None,
    half: bool = False,
    last_epoch: int | None = None,
) -> Curve:
    """Train `model` on `count` samples; `batch_loss` maps their row numbers to a loss.

    With `validation_loss`, training stops after `patience` epochs without a new best, and the
    best weights are restored. With `checkpoint`, a second call goes on from the epoch last saved.
    `last_epoch` cuts the schedule short.
    """
    learner = Learner(model, batch_loss, settings.weight_decay, half)
    losses: dict[str, list[float]] = {"loss": [], "validation_loss": []}
    best: State = {}
    file = checkpoint and Checkpoint(checkpoint)
    if file and (saved := file.read()):
        losses, best = _resume(saved, learner)
    validated = losses["validation_loss"]

    for epoch in tracked(range(len(losses["loss"]), last_epoch or settings.epochs), what):
        if validated and epoch - 1 - validated.index(min(validated)) >= patience:
            break
        anneal(learner.optimiser, settings, epoch)
        losses["loss"].append(learner.epoch(count, settings.batch_size, seed, epoch, what))
        if validation_loss:
            validated.append(finite_mean([validation_loss()], what))
            if validated[-1] < min(validated[:-1], default=math.inf):
                best = snapshot(model)
        if file and file.is_due:
            file.write(_suspended(learner, losses, best))

    if best:
        model.load_state_dict(best)
    model.eval()
    return [
        {name: values[epoch] for name, values in losses.items() if values}
        for epoch in range(len(losses["loss"]))
    ]


def _suspended(learner: Learner, losses: dict[str, list[float]], best: State) -> dict[str, State]:
    moments = {str(index): state for index, state in enumerate(learner.optimiser.state)}
    curves = {name: torch.tensor(values, dtype=torch.float64) for name, values in losses.items()}
    return {"model": learner.model.state_dict(), "best": best, "losses": curves, **moments}


def _resume(states: dict[str, State], learner: Learner) -> tuple[dict[str, list[float]], State]:
    learner.model.load_state_dict(states["model"])
    for index, moments in enumerate(learner.optimiser.state):
        # Copied in, since fused Adam needs moments that are laid out as their parameter is.
        for name, value in states.get(str(index), {}).items():
            moments[name].copy_(value)
    losses = {name: values.tolist() for name, values in states["losses"].items()}
    return losses, states.get("best", {})
