"""The one training loop: Adam, a cosine schedule, early stopping, and exact resumption."""

import math
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import torch
from torch import Tensor, nn

from cefi.core.errors import CefiError
from cefi.core.seeds import derive
from cefi.core.settings import Training
from cefi.core.storage import read_arrays, write_arrays
from cefi.models.optimiser import Adam

Curve = list[dict[str, float]]
State = dict[str, Tensor]


@contextmanager
def seeded(seed: int, *purpose: str | int) -> Iterator[None]:
    """Seed torch for one purpose, and give the caller's random state back afterwards."""
    cards = [torch.cuda.current_device()] if torch.cuda.is_initialized() else []
    with torch.random.fork_rng(cards):
        torch.default_generator.manual_seed(derive(seed, *purpose))
        if cards:
            torch.cuda.manual_seed(derive(seed, *purpose))
        yield


def batches(count: int, size: int, device: torch.device, whole_only: bool = False) -> list[Tensor]:
    """Shuffled row numbers. A last batch of one is dropped, since BatchNorm cannot take it."""
    parts = list(torch.randperm(count).to(device).split(size))
    short = len(parts[-1]) < (size if whole_only else 2)
    return parts[:-1] if short and len(parts) > 1 else parts


def adam(model: nn.Module, lr: float, weight_decay: float) -> Adam:
    return Adam(model.parameters(), lr, weight_decay)


def cosine(first: float, final: float, progress: float) -> float:
    return final + (first - final) * (1 + math.cos(math.pi * progress)) / 2


def anneal(optimiser: Adam, settings: Training, epoch: int) -> None:
    for group in optimiser.param_groups:
        group["lr"] = cosine(settings.lr, settings.final_lr, epoch / settings.epochs)


def descend(optimiser: Adam, loss: Tensor) -> Tensor:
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
    return torch.cat([model(batch) for batch in inputs.split(batch_size)])


def snapshot(model: nn.Module) -> State:
    return {name: value.detach().clone() for name, value in model.state_dict().items()}


def save_states(path: Path, states: Mapping[str, Mapping[str, Tensor]]) -> None:
    write_arrays(
        path,
        {
            f"{group}/{name}": value.detach().cpu().numpy()
            for group, state in states.items()
            for name, value in state.items()
        },
    )


def load_states(path: Path) -> dict[str, State]:
    states: dict[str, State] = {}
    for key, value in read_arrays(path).items():
        group, _, name = key.partition("/")
        states.setdefault(group, {})[name] = torch.from_numpy(value)
    return states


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
) -> Curve:
    """Train `model` on `count` samples; `batch_loss` maps their row numbers to a loss.

    With `validation_loss`, training stops after `patience` epochs without a new best, and the
    best weights are restored. With `checkpoint`, a second call goes on from the last whole epoch.
    """
    device = next(model.parameters()).device
    optimiser = adam(model, settings.lr, settings.weight_decay)
    losses: dict[str, list[float]] = {"loss": [], "validation_loss": []}
    best: State = {}
    if checkpoint and checkpoint.exists():
        losses, best = _resume(checkpoint, model, optimiser)
    validated = losses["validation_loss"]

    for epoch in range(len(losses["loss"]), settings.epochs):
        if validated and epoch - 1 - validated.index(min(validated)) >= patience:
            break
        anneal(optimiser, settings, epoch)
        model.train()
        with seeded(seed, "epoch", epoch):
            order = batches(count, settings.batch_size, device)
            steps = [descend(optimiser, batch_loss(rows)) for rows in order]
        losses["loss"].append(finite_mean(steps, what))
        if validation_loss:
            validated.append(finite_mean([validation_loss()], what))
            if validated[-1] < min(validated[:-1], default=math.inf):
                best = snapshot(model)
        if checkpoint:
            _suspend(checkpoint, model, optimiser, losses, best)

    optimiser.zero_grad()  # gradients are as large as the model, and a job may keep a hundred
    if best:
        model.load_state_dict(best)
    model.eval()
    return [
        {name: values[epoch] for name, values in losses.items() if values}
        for epoch in range(len(losses["loss"]))
    ]


def _suspend(
    path: Path,
    model: nn.Module,
    optimiser: Adam,
    losses: dict[str, list[float]],
    best: State,
) -> None:
    moments = {str(index): state for index, state in enumerate(optimiser.state)}
    curves = {name: torch.tensor(values, dtype=torch.float64) for name, values in losses.items()}
    save_states(path, {"model": model.state_dict(), "best": best, "losses": curves, **moments})


def _resume(path: Path, model: nn.Module, optimiser: Adam) -> tuple[dict[str, list[float]], State]:
    states = load_states(path)
    model.load_state_dict(states["model"])
    for index, moments in enumerate(optimiser.state):
        # Copied in, since fused Adam needs moments that are laid out as their parameter is.
        for name, value in states.get(str(index), {}).items():
            moments[name].copy_(value)
    losses = {name: values.tolist() for name, values in states["losses"].items()}
    return losses, states.get("best", {})
