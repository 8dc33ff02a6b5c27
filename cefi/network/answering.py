"""The answerer's side of a call. A request runs once, however often its pieces arrive."""

import asyncio
import time
from collections import defaultdict
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field

from cefi.network import frames
from cefi.network.frames import Frame
from cefi.network.refusals import Code, Rejected

REMEMBERED = 32  # finished calls of a peer, whose replies it can ask for again
ABANDONED = 120.0  # seconds after which half a request is dropped

Handler = Callable[[str, str, bytes], Awaitable[bytes]]


@dataclass
class Open:
    """A request that is still arriving, or is being carried out."""

    size: int
    pieces: list[bytes] = field(default_factory=list)
    touched: float = field(default_factory=time.monotonic)
    task: asyncio.Task[None] | None = None


class Answerer:
    """Gathers the pieces of peers' requests, has each carried out, and hands out the replies.

    Args:
        handle: gives the reply to a peer's call, by its name, or raises `Rejected`.
        greet: gives the reply to hello.
    """

    def __init__(
        self,
        handle: Handler,
        greet: Callable[[str, str], bytes],
        publish: Callable[[str, bytes], Awaitable[None]],
    ) -> None:
        self.handle, self.greet, self.publish = handle, greet, publish
        self.open: dict[str, dict[str, Open]] = defaultdict(dict)
        self.finished: dict[str, dict[str, bytes | Code]] = defaultdict(dict)

    async def hear(self, peer: str, frame: Frame, body: bytes) -> None:
        if frame.version != frames.PROTOCOL:  # the asker sees our version in any frame
            await self._say(peer, frame, "refused")
        elif frame.kind == "hello":
            await self._give(peer, frame, self.greet(peer, frame.call))
        elif frame.call in self.finished[peer]:
            await self._give(peer, frame, self.finished[peer][frame.call])
        elif frame.call not in self.open[peer] and (limit := self._limit_passed(peer, frame.size)):
            await self.refuse(peer, frame, limit)
        else:
            await self._gather(peer, frame, body)

    def _limit_passed(self, peer: str, size: int) -> Code | None:
        calls, early = self.open[peer], time.monotonic() - ABANDONED
        for name in [n for n, call in calls.items() if not call.task and call.touched < early]:
            del calls[name]
        if size > frames.MOST_BYTES:
            return Code.TOO_LARGE
        held = size + sum(call.size for call in calls.values())
        if len(calls) >= frames.MOST_CALLS or held > frames.MOST_BYTES:
            return Code.TOO_MUCH
        return None

    async def _gather(self, peer: str, frame: Frame, body: bytes) -> None:
        call = self.open[peer].setdefault(frame.call, Open(frame.size))
        call.touched = time.monotonic()
        if call.task:
            await self._say(peer, frame, "busy")
            return
        if frame.kind == "put" and frame.index == len(call.pieces):
            call.pieces.append(body)
            if len(call.pieces) * frames.PIECE >= call.size:
                call.task = asyncio.create_task(self._work(peer, frame, call))
                return
        await self._say(peer, frame, "more", len(call.pieces))

    async def _work(self, peer: str, frame: Frame, call: Open) -> None:
        reply: bytes | Code
        try:
            reply = await self.handle(peer, frame.call, b"".join(call.pieces))
        except Rejected as rejection:
            reply = rejection.code
        del self.open[peer][frame.call]
        done = self.finished[peer]
        done[frame.call] = reply
        while len(done) > REMEMBERED or (
            len(done) > 1 and sum(map(len, done.values())) > frames.MOST_BYTES
        ):
            del done[next(iter(done))]
        await self._give(peer, frame, reply)

    async def _give(self, peer: str, asked: Frame, reply: bytes | Code) -> None:
        """Sends a short reply at once, and a long one piece by piece, as each is asked for."""
        if isinstance(reply, Code):
            await self.refuse(peer, asked, reply)
        elif asked.kind == "get" or (asked.kind != "state" and len(reply) <= frames.PUSHED):
            index = asked.index if asked.kind == "get" else 0
            await self._say(peer, asked, "piece", index, len(reply), frames.piece_of(reply, index))
        else:
            await self._say(peer, asked, "ready", size=len(reply))

    async def refuse(self, peer: str, asked: Frame, code: Code) -> None:
        await self._say(peer, asked, "refused", body=code.encode())

    async def _say(
        self, peer: str, asked: Frame, kind: str, index: int = 0, size: int = 0, body: bytes = b""
    ) -> None:
        fields = {"call": asked.call, "turn": asked.turn, "kind": kind, "index": index}
        await self.publish(peer, Frame.model_validate({**fields, "size": size}).with_body(body))
