"""What one party has received and sent, taken from the transport."""

from collections import defaultdict, deque
from dataclasses import dataclass

import torch
from torch import Tensor

from cefi.core.errors import CefiError
from cefi.protocol.messages import Message
from cefi.protocol.packing import unpacked
from cefi.protocol.transport import Round, Transport, Wrapper, copied

MOST_BYTES = 64 << 20  # of one operation with one peer; the paper's alignment sends gigabytes


@dataclass(frozen=True)
class Crossing:
    """A request and its reply, as their receivers read them."""

    asker: int
    answerer: int
    request: Message
    reply: Message

    @property
    def size(self) -> int:
        return sum(t.nbytes for one in (self.request, self.reply) for t in one.tensors.values())


class Transcript:
    """Of a long run of one operation, it keeps the end. `stage` names what is going on."""

    def __init__(self, party: int) -> None:
        self.party, self.stage = party, "fit"
        self._runs: dict[tuple[str, int, int, str], deque[Crossing]] = defaultdict(deque)

    def tap(self, transport: Transport) -> Transport:
        return _Tap(transport, self)

    def add(self, crossing: Crossing) -> None:
        run = self._runs[self.stage, crossing.asker, crossing.answerer, crossing.request.operation]
        run.append(crossing)
        while self.stage == "fit" and len(run) > 1 and len(run) * crossing.size > MOST_BYTES:
            run.popleft()

    def received(self, stage: str, sender: int) -> list[Message]:
        """Requests and replies alike. Those of one operation are in their order."""
        return self._between(stage, sender, self.party)

    def sent(self, stage: str, receiver: int) -> list[Message]:
        return self._between(stage, self.party, receiver)

    def asked(self, stage: str, peer: int) -> list[Crossing]:
        """What the party has asked of the peer."""
        wanted = (stage, self.party, peer)
        return [
            crossing for key, run in self._runs.items() if key[:3] == wanted for crossing in run
        ]

    def _between(self, stage: str, sender: int, receiver: int) -> list[Message]:
        return [
            crossing.request if asker == sender else crossing.reply
            for (when, asker, answerer, _), run in self._runs.items()
            if when == stage and {asker, answerer} == {sender, receiver}
            for crossing in run
        ]


class _Tap(Wrapper):
    def __init__(self, inner: Transport, transcript: Transcript) -> None:
        super().__init__(inner)
        self.transcript = transcript

    def deliver(self, sender: int, messages: Round) -> dict[int, Message]:
        replies = self.inner.deliver(sender, messages)
        for peer, reply in replies.items():
            if self.transcript.party in (sender, peer):
                request = copied(unpacked(messages[peer]))
                self.transcript.add(Crossing(sender, peer, request, copied(unpacked(reply))))
        return replies


def by_sample(messages: list[Message], count: int) -> Tensor | None:
    """`[count, E]`: all that they hold for each of so many samples, in batches or in rounds."""
    parts: dict[tuple[str, str], list[Tensor]] = defaultdict(list)
    for message in messages:
        for name, tensor in message.tensors.items():
            if tensor.dim():
                parts[message.operation, name].append(tensor.reshape(len(tensor), -1).float())
    columns = [
        block
        for run in parts.values()
        if not sum(map(len, run)) % count and len({part.shape[1] for part in run}) == 1
        for block in torch.cat(run).split(count)
    ]
    if parts and not columns:
        names = sorted({name for _, name in parts})
        raise CefiError(
            f"the attacks need tensors with a row for each query, and {names} have none"
        )
    return torch.cat(columns, 1) if columns else None
