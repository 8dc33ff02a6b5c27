"""The one way by which anything passes between devices, and its ledger of bytes."""

from collections import Counter
from collections.abc import Callable, Sequence

from torch import Tensor

from cefi.core.errors import CefiError

# What federated inference may send. `PrivateChannel` carries nothing else.
PRIVATE_KINDS = frozenset(
    {"embedding", "gradient", "whitened_features", "consensus", "logits", "class_counts", "scores"}
)


class Channel:
    """Counts every byte by kind. Used bare only by methods that share inputs or weights."""

    def __init__(self, tap: Callable[[str, Tensor], None] | None = None) -> None:
        self.ledger: Counter[str] = Counter()
        self._tap = tap

    def send(self, kind: str, payload: Tensor, sender: int, receiver: int) -> Tensor:
        """The receiver's copy, cut off from the sender's graph. Talking to oneself is free."""
        if sender != receiver:
            self.ledger[kind] += payload.nbytes
            if self._tap:
                self._tap(kind, payload)
        return payload.detach()

    def gather(self, kind: str, payloads: Sequence[Tensor], receiver: int = 0) -> list[Tensor]:
        return [self.send(kind, payload, k, receiver) for k, payload in enumerate(payloads)]

    def broadcast(self, kind: str, payload: Tensor, devices: int, sender: int = 0) -> Tensor:
        for receiver in range(devices):
            self.send(kind, payload, sender, receiver)
        return payload.detach()

    @property
    def total(self) -> int:
        return self.ledger.total()


class PrivateChannel(Channel):
    """Refuses inputs, raw features and parameters."""

    def send(self, kind: str, payload: Tensor, sender: int, receiver: int) -> Tensor:
        if kind not in PRIVATE_KINDS:
            raise CefiError(f"{kind!r} may not leave a device; only {sorted(PRIVATE_KINDS)} may")
        return super().send(kind, payload, sender, receiver)
