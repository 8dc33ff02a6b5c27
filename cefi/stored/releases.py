"""What a device has sent under an epsilon, so that it never draws that noise a second time."""

import math
import secrets
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import torch

from cefi.core.errors import CefiError
from cefi.core.settings import PrivacySettings
from cefi.protocol.messages import Tensors, as_kind, under
from cefi.stored.tensor_files import read_tensors, write_tensors

COST, SECRET = "cost", "secret"
_lock = threading.RLock()  # not an attribute, since a device can be copied and pickled


class Releases:
    """A release is one noisy message, stored under a digest of all that it was made from.

    Attributes:
        secret: for the noise of an epsilon or of a defence.
        files: to which each release is written before it is sent.
    """

    def __init__(self) -> None:
        self.secret, self.files = secrets.token_bytes(32), set[Path]()
        self._sent: dict[str, Tensors] = {}

    @property
    def spent(self) -> tuple[float, float]:
        """The sums of the releases' epsilons and deltas."""
        costs = [release[COST].tolist() for release in self._sent.values()]
        return sum(cost[0] for cost in costs), sum(cost[1] for cost in costs)

    def once(
        self, key: str, privacy: PrivacySettings, budget: float | None, draw: Callable[[], Tensors]
    ) -> Tensors:
        """The stored release, or else a new one, if the budget allows that."""
        with _lock:
            if key not in self._sent:
                self.check(privacy, budget)
                self.note(key, privacy, draw())
            self._write()
            return {name: value for name, value in self._sent[key].items() if name != COST}

    def note(self, key: str, privacy: PrivacySettings, message: Tensors) -> None:
        cost = torch.tensor([privacy.epsilon, privacy.delta], dtype=torch.float64)
        self._sent.setdefault(key, {**{k: v.cpu() for k, v in message.items()}, COST: cost})

    def check(self, privacy: PrivacySettings, budget: float | None) -> None:
        """Without a budget, the epsilon of a fit must hold for all the fits together."""
        spent = self.spent[0]
        if not privacy.epsilon:
            if (spent or budget) and budget != math.inf:
                cause = f"a privacy_budget of {budget:g}" if budget else f"spent epsilon {spent:g}"
                raise CefiError(
                    f"it has {cause}, and this fit has no privacy.epsilon. Set one, or give the "
                    "device privacy_budget=math.inf to give the guarantee up."
                )
        elif spent + privacy.epsilon > (budget or privacy.epsilon) * (1 + 1e-9):
            raise CefiError(
                f"it has spent epsilon {spent:g}, and {privacy.epsilon:g} more would pass its "
                f"budget of {budget or privacy.epsilon:g}. A fit is free only with the data, the "
                "shared set, the method and the settings of an earlier one. To spend more, give "
                "the device a higher privacy_budget."
            )

    def tensors(self) -> Tensors:
        found = {SECRET: torch.tensor(list(self.secret), dtype=torch.uint8)}
        for key, release in self._sent.items():
            found |= as_kind(key, release)
        return found

    def take_up(self, tensors: Tensors) -> None:
        """Adds stored releases. None is forgotten, so an older file gives no budget back."""
        with _lock:
            self.secret = bytes(tensors[SECRET].tolist()) if SECRET in tensors else self.secret
            for key in {name.partition("/")[0] for name in tensors} - {SECRET}:
                self._sent.setdefault(key, under(key, tensors))

    @contextmanager
    def kept_in(self, path: Path, is_written: bool) -> Iterator[None]:
        if path.exists():
            self.take_up(read_tensors(path, "the record of releases")[1])
        self.files |= {path} if is_written else set()
        try:
            with _lock:
                self._write()
            yield
        finally:
            self.files -= {path} if is_written else set()

    def _write(self) -> None:
        for path in self.files:
            write_tensors(path, {}, self.tensors())
