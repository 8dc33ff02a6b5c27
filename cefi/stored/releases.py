"""What a device has sent of its records, so that noise is never drawn a second time unnoticed."""

import hashlib
import math
import secrets
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from numbers import Integral
from pathlib import Path

import torch

from cefi.core.errors import CefiError
from cefi.core.settings import PrivacySettings
from cefi.protocol.messages import Tensors, as_kind, under
from cefi.stored.tensor_files import read_tensors, write_tensors

COST, DRAWN_BY, SECRET, COUNTED = "cost", "drawn_by", "secret", "counted"
RELEASE_LIMIT = 4  # messages of the same records. Their mean has half the noise of one.
_lock = threading.RLock()  # not an attribute, since a device can be copied and pickled


class Releases:
    """A device's record of its releases. A release is one noisy message.

    One under an epsilon is stored, by a digest of all that it was made from. Any other is counted.

    Attributes:
        secret: from which all the device's noise follows.
        files: to which each release is written before it is sent.
    """

    def __init__(self, secret: bytes | str | int | None = None) -> None:
        if not isinstance(secret, bytes | str | Integral | None) or secret in ("", b""):
            raise CefiError("secret must be some text, some bytes or a whole number")
        given = secret if isinstance(secret, bytes) else str(secret).encode()
        self.secret = secrets.token_bytes(32) if secret is None else given
        self._is_secret_given, self.files = secret is not None, set[Path]()
        self._counted: set[bytes] = set()  # each is a digest of records, and then one of a release
        self._sent: dict[str, Tensors] = {}

    @property
    def spent(self) -> tuple[float, float]:
        """The sums of the releases' epsilons and deltas."""
        costs = [release[COST].tolist() for release in self._sent.values()]
        return sum(cost[0] for cost in costs), sum(cost[1] for cost in costs)

    def once(
        self,
        keys: Sequence[str],
        privacy: PrivacySettings,
        budget: float | None,
        draw: Callable[[], Tensors],
    ) -> Tensors:
        """Gives the release that is stored under any of `keys`, or else draws one for the first."""
        with _lock:
            key = next((key for key in keys if key in self._sent), keys[0])
            if key not in self._sent:
                self.check(privacy, budget)
                drawn_by = torch.tensor(
                    list(hashlib.sha256(self.secret).digest()), dtype=torch.uint8
                )
                self.note(key, privacy, {**draw(), DRAWN_BY: drawn_by})
            self._write()
            return {
                name: value
                for name, value in self._sent[key].items()
                if name not in (COST, DRAWN_BY)
            }

    def count(self, records: bytes, release: bytes, limit: float) -> None:
        """Counts a release that no epsilon covers, and refuses more than `limit` of the records."""
        prefix = hashlib.sha256(records).digest()
        entry = prefix + hashlib.sha256(self.secret + release).digest()
        with _lock:
            made = sum(other.startswith(prefix) for other in self._counted)
            if entry not in self._counted and made >= limit:
                raise CefiError(
                    f"it has already sent {made} different messages of these records, and a peer "
                    "could average their noise away. Fit with the shared set and the settings of "
                    "an earlier fit, or give the device a higher release_limit."
                )
            self._counted.add(entry)
            self._write()

    def note(self, key: str, privacy: PrivacySettings, message: Tensors) -> None:
        cost = torch.tensor([privacy.epsilon, privacy.delta], dtype=torch.float64)
        self._sent.setdefault(key, {**{k: v.cpu() for k, v in message.items()}, COST: cost})

    def check(self, privacy: PrivacySettings, budget: float | None) -> None:
        """Refuses a fit that would pass the budget, which is by default the fit's own epsilon."""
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
        if self._counted:
            entries = [list(entry) for entry in sorted(self._counted)]
            found[COUNTED] = torch.tensor(entries, dtype=torch.uint8)
        for key, release in self._sent.items():
            found |= as_kind(key, release)
        return found

    def take_up(self, tensors: Tensors, with_secret: bool = True) -> None:
        """Adds stored releases. None is forgotten, so an older file gives no budget back."""
        with _lock:
            if with_secret and SECRET in tensors and not self._is_secret_given:
                self.secret = bytes(tensors[SECRET].tolist())
            if COUNTED in tensors:
                self._counted |= {bytes(entry) for entry in tensors[COUNTED].tolist()}
            for key in {name.partition("/")[0] for name in tensors} - {SECRET, COUNTED}:
                self._add(key.partition("-")[0], under(key, tensors))

    def _add(self, key: str, release: Tensors) -> None:
        """Keeps a release beside any other of its key, which a run with another secret has made."""
        mark = _digest(release)
        held = (one for name, one in self._sent.items() if name.partition("-")[0] == key)
        if mark not in map(_digest, held):
            self._sent[f"{key}-{mark}" if key in self._sent else key] = release

    @contextmanager
    def kept_in(self, path: Path, is_written: bool) -> Iterator[None]:
        """Takes up the record at `path`. If `is_written`, each release is stored there first."""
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


def _digest(release: Tensors) -> str:
    parts = (name.encode() + release[name].numpy().tobytes() for name in sorted(release))
    return hashlib.sha256(b"".join(parts)).hexdigest()[:16]
