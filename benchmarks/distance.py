"""What each method's messages would take between distant hosts: computed, and not measured."""

from collections.abc import Iterator
from math import ceil
from pathlib import Path
from typing import Any

from benchmarks.loopback import device, samples
from cefi import Federation, Message
from cefi.bench.report.wording import size
from cefi.network.frames import PIECE
from cefi.protocol.transport import Round, Transport

ROUND_TRIP, BYTES_A_SECOND = 0.05, 100e6 / 8
METHODS = [
    *("cefi", "cefi_strict", "cefi_plus", "ds_fl", "input_sharing", "edge_ensemble"),
    *("fed_et", "fed_df", "fed_avg"),
]
# Training that sends nothing is cut short. The federated methods' models are `mlp`s.
_FED_AVG = {"server": "mlp", "client_steps": 1}
SETTINGS: dict[str, dict[str, Any]] = {
    **{method: {"co": {"epochs": 1}} for method in ("cefi", "cefi_strict")},
    **{m: {"fed_et": {**_FED_AVG, "clients": ["mlp"], "server_steps": 1}} for m in METHODS[-3:-1]},
    "fed_avg": {"fed_et": _FED_AVG},
}


class Tally(Transport):
    """Each piece of a message after the first waits for a round trip of its own."""

    def __init__(self) -> None:
        self.rounds = self.trips = self.sent = 0

    def around(self, inner: Transport) -> "Tally":
        self.inner = inner
        return self

    def deliver(self, sender: int, messages: Round) -> dict[int, Message]:
        replies = self.inner.deliver(sender, messages)
        calls = [(_bytes(messages[peer]), _bytes(reply)) for peer, reply in replies.items()]
        self.rounds += bool(calls)
        self.trips += max((sum(ceil(n / PIECE) or 1 for n in c) - 1 for c in calls), default=0)
        self.sent += sum(map(sum, calls))
        return replies

    def taken(self) -> str:
        seconds = self.trips * ROUND_TRIP + self.sent / BYTES_A_SECOND
        said = f"{self.rounds:,} | {size(self.sent)} | {seconds:.{3 if seconds < 1 else 1}f} s"
        self.rounds = self.trips = self.sent = 0
        return said


def _bytes(message: Message) -> int:
    return sum(tensor.nbytes for tensor in message.tensors.values())


def computed_times(data_dir: Path) -> Iterator[str]:
    shared, row = samples(10_000, 0)[0], samples(1, 1)[0]
    yield "method | a fit's rounds | bytes | time | one row's rounds | bytes | time"
    for method in METHODS:
        devices, tally = [device(k, method == "edge_ensemble") for k in range(3)], Tally()
        federation = Federation(
            devices, method, settings=SETTINGS.get(method), wrap=tally.around
        ).fit(shared)
        fit = tally.taken()
        federation.predict(row)
        yield f"{method} | {fit} | {tally.taken()}"
