"""Runs attacks on a victim's queries, and scores them beside an attacker who received nothing."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from cefi.core.errors import CefiError
from cefi.core.storage import Array
from cefi.privacy.attack_setup import AttackSetup, Intercepted
from cefi.privacy.likeness import likeness, variance_recovered

Attack = Callable[[Any], Tensor]


def guessed(attack: Attack, name: str, evidence: object, *shapes: tuple[int, ...]) -> Tensor:
    guesses = torch.as_tensor(attack(evidence)).detach()
    if tuple(guesses.shape) not in shapes:
        raise CefiError(
            f"the attack {name} must give finite numbers of the shape {list(shapes[0])}, and "
            f"gave the shape {list(guesses.shape)}"
        )
    if not guesses.isfinite().all():
        raise CefiError(f"the attack {name} must give finite numbers, and gave NaN or infinity")
    return guesses


@dataclass
class InterceptedQueries:
    """The victim's queries, as far as they have reached the party."""

    setup: AttackSetup
    heard: tuple[Tensor, Tensor, Tensor] | None

    def guesses(
        self, attacks: Mapping[str, Attack], shared: Tensor, rows: Tensor, blind: Tensor
    ) -> dict[str, Tensor]:
        """For the queries `rows`, from the secrets of the shared set. `blind` needs no message."""
        if not self.heard:
            return dict.fromkeys(attacks, blind)
        (messages, known, seen), setup = self.heard, self.setup
        heard = Intercepted(
            messages[rows], known, shared[seen], setup.transcript, setup.settings, setup.node.seed
        )
        return {
            name: guessed(attack, name, heard, tuple(blind.shape)).to(blind)
            for name, attack in attacks.items()
        }


class Samples:
    """Queries and the shared set, as attacks and measures take them. Pixels lie in [0, 1].

    Attributes:
        mean: the guess of an attacker who received nothing, for each query.
    """

    def __init__(self, queries: Tensor, shared: Tensor) -> None:
        if queries.shape[1:] != shared.shape[1:] or queries.dim() < 2:
            shapes = f"{list(queries.shape[1:])} and {list(shared.shape[1:])}"
            raise CefiError(f"queries and shared samples must be arrays of one shape, not {shapes}")
        self.are_images, self.low, self.span = queries.dim() == 4, 0.0, 1.0
        if self.are_images and shared.dtype == torch.uint8:
            self.span = 255
        elif self.are_images:
            low, high = shared.float().nan_to_num().aminmax()
            self.low, self.span = low.item(), (high - low).item() or 1
        self.queries, shared = self.scaled(queries), self.scaled(shared)
        mean = shared.nanmean(0).nan_to_num()
        self.shared, self.mean = shared.where(~shared.isnan(), mean), mean.expand_as(self.queries)

    def scaled(self, samples: Tensor) -> Tensor:
        return (samples.float() - self.low) / self.span

    def possible(self, guesses: Tensor) -> Tensor:
        return guesses.clamp(0, 1) if self.are_images else guesses

    def recovered(self, guesses: Tensor) -> tuple[float, Array]:
        parts = (self.queries, self.possible(guesses), self.shared)
        return variance_recovered(*(part.cpu().numpy() for part in parts))

    def measured(self, guesses: Tensor) -> dict[str, float]:
        found = {"variance_recovered": self.recovered(guesses)[0]}
        if self.are_images:
            pairs = (self.queries.nan_to_num(), self.possible(guesses))
            found |= likeness(*(part.cpu().numpy() for part in pairs))
        return found
