"""The asker's side of a call: a request goes out in pieces, and its reply comes back in pieces."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack
from dataclasses import dataclass, field

from cefi.core.errors import CefiError
from cefi.network import frames
from cefi.network.frames import Frame
from cefi.network.refusals import words_for

FIRST_WAIT, LONGEST_WAIT = 0.25, 4.0  # seconds of silence before the state is asked for again


class PeerError(CefiError):
    """A peer is away, silent, or has refused."""

    peer = ""


class Away(PeerError):
    """A peer, or the hub, does not answer."""


class Refused(PeerError):
    """A peer has answered, and has not carried out the request."""


def signed_refusal(why: bytes) -> Refused:
    """A refusal in the peer's own words, whose signature has been verified."""
    words = why[:1000].decode(errors="replace")
    return Refused("it refused: " + "".join(c if c.isprintable() else " " for c in words))


@dataclass(frozen=True)
class Patience:
    """How long an asker waits.

    Attributes:
        seconds: how long a call may take; or, if it `renews`, how long a peer may stay silent.
        renews: for a fit, whose steps may take hours, and which outlasts a break in the connection.
    """

    seconds: float
    renews: bool = False


@dataclass
class Call:
    """One request to a peer, and its reply. Frames that are lost are sent again.

    `heard` gets the peer's frames, and None when the hub says that nobody is listening.
    """

    name: str
    publish: Callable[[bytes], Awaitable[None]]
    patience: Patience
    downloads: asyncio.Semaphore
    heard: asyncio.Queue[tuple[Frame, bytes] | None] = field(default_factory=asyncio.Queue)
    turn: int = 0
    moved: int = 0  # the turn of the last frame that carried a piece, or asked for one

    async def send(self, kind: str, index: int, request: bytes) -> None:
        self.turn += 1
        self.moved = self.moved if kind == "state" else self.turn
        fields = {"call": self.name, "kind": kind, "turn": self.turn, "index": index}
        frame = Frame.model_validate({**fields, "size": len(request)})
        await self.publish(
            frame.with_body(frames.piece_of(request, index) if kind == "put" else b"")
        )

    async def run(self, request: bytes | None) -> bytes:
        """Sends the request, or a hello if there is none, and gives the reply."""
        async with AsyncExitStack() as held:
            return await self._run(request, held)

    async def _run(self, request: bytes | None, held: AsyncExitStack) -> bytes:
        opening, probe = ("hello", "hello") if request is None else ("put", "state")
        request, pieces, sent, is_fetching = request or b"", list[bytes](), 0, False
        if len(request) > frames.MOST_BYTES:
            raise CefiError(f"{frames.too_large(len(request))}; send fewer samples at once")
        deadline, wait = time.monotonic() + self.patience.seconds, FIRST_WAIT
        await self.send(opening, 0, request)
        while (left := deadline - time.monotonic()) > 0:
            try:
                async with asyncio.timeout(min(wait, left)):
                    found = await self.heard.get()
            except TimeoutError:
                wait = min(2 * wait, LONGEST_WAIT, self.patience.seconds / 4)
                await self.send(probe, len(pieces), request)
                continue
            if found is None:
                if self.patience.renews:
                    continue
                raise Away("it is not connected")
            frame, body = found
            _check(frame, body)
            if self.patience.renews:
                deadline = time.monotonic() + self.patience.seconds
            # Frames keep their order, so the answer to a later one shows that a piece was lost.
            is_lost = frame.turn > self.moved
            if frame.kind == "more" and (frame.index > sent or is_lost):
                sent, pieces = frame.index, []
                await self.send("put", sent, request)
            elif frame.kind == "ready" and (is_lost or not is_fetching):
                if not is_fetching:
                    await held.enter_async_context(self.downloads)
                    is_fetching, deadline = True, time.monotonic() + self.patience.seconds
                await self.send("get", len(pieces), request)
            elif frame.kind == "piece" and frame.index == len(pieces):
                pieces.append(body)
                if len(pieces) * frames.PIECE >= frame.size:
                    return b"".join(pieces)
                await self.send("get", len(pieces), request)
        raise Away(f"it has not answered for {self.patience.seconds:g} s")


def _check(frame: Frame, body: bytes) -> None:
    if frame.version != frames.PROTOCOL:
        versions = f"version {frame.version} of the protocol, and this member {frames.PROTOCOL}"
        raise PeerError(f"it speaks {versions}. Install the same release of cefi on both.")
    if frame.kind == "refused":
        raise Refused(words_for(body))
    if frame.size > frames.MOST_BYTES:
        raise PeerError(frames.too_large(frame.size))
