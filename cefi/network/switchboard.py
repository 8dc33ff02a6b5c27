"""Calls through the hub, within an event loop: the connection, and which frame is whose."""

import asyncio
import itertools
import logging
import secrets
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

import nats.errors
from nats.aio.client import Client
from nats.aio.msg import Msg
from pydantic import ValidationError

from cefi.core.errors import CefiError
from cefi.network import frames
from cefi.network.answering import Answerer
from cefi.network.asking import Away, Call, Patience, PeerError
from cefi.network.channel import Identity, read_hello
from cefi.network.connection import Unreachable, connect, listen
from cefi.network.frames import Frame
from cefi.network.refusals import Code
from cefi.network.roster import Roster, subject

DOWNLOADS = 4  # long replies at once; with more, a slow link makes the hub drop the asker
MOST_REFUSALS = 3  # in a row, since a hub that is dying can look like one that refuses
RETRY, TWIN_WAIT, TWIN_INTERVAL = 1.0, 2.0, 5.0  # seconds
log = logging.getLogger("cefi")


class Switchboard:
    """Keeps a member connected to the hub, and passes each frame to the call that it belongs to.

    Attributes:
        answerer: if the member serves from this process.
        trouble: why it is not connected, if it is not.
        is_dismissed: whether it has given up, since it was refused.
    """

    def __init__(self, folder: Path, roster: Roster) -> None:
        self.folder, self.me, self._roster = folder, roster.me, roster
        self.answerer: Answerer | None = None
        self.epoch, self.trouble, self.is_dismissed = b"", "", False
        self.client, self.calls = Client(), dict[str, tuple[str, Call]]()
        # Another process of this member hears the same replies, and must not take them for its own.
        self._process, self._numbers = secrets.token_hex(6), itertools.count()
        self._downloads, self._tasks = asyncio.Semaphore(DOWNLOADS), list[asyncio.Task[None]]()

    @property
    def roster(self) -> Roster:
        """The roster as its file stands now, or the last one if that cannot be read."""
        with suppress(CefiError):
            self._roster = Roster.read(self.folder)
        return self._roster

    async def open(self, is_patient: bool) -> None:
        try:
            await self._connect()
        except Unreachable as error:
            if not is_patient:
                raise
            self._note(error)
        self._tasks = [asyncio.create_task(self._stay_connected())]
        self._tasks += [asyncio.create_task(self._watch_for_twin())] if self.answerer else []

    async def close(self) -> None:
        for task in set(self._tasks) - {asyncio.current_task()}:
            task.cancel()
        with suppress(OSError, nats.errors.Error):  # the hub may be gone
            await self.client.close()

    async def _connect(self) -> None:
        self.client = client = Client()
        listeners = {"reply": self._hear_reply, "absent": self._hear_absence}
        await connect(client, self.folder, self.roster, listeners)
        if self.answerer:
            if await self._twin():
                await client.close()
                raise CefiError(self._twin_message)
            try:
                await listen(client, self.me, {"ask": self._hear_request})
            except (OSError, nats.errors.Error) as error:
                await client.close()
                raise Unreachable(f"the hub has gone again: {error}") from error
        self.trouble = ""

    async def _stay_connected(self) -> None:
        """Reconnects whenever the hub is lost, with the credentials that the folder holds then."""
        refusals = 0
        while refusals < MOST_REFUSALS:
            await asyncio.sleep(RETRY if self.trouble else RETRY / 5)
            try:
                if not self.client.is_connected:
                    await self._connect()
                    log.info("%s is connected to the hub", self.me)
                refusals = 0
            except CefiError as error:
                refusals = 0 if isinstance(error, Unreachable) else refusals + 1
                self._note(error)
        await self._give_up(self.trouble)

    def _note(self, error: CefiError) -> None:
        if str(error) != self.trouble:
            log.warning("%s is not connected, and keeps trying: %s", self.me, error)
        self.trouble = str(error)

    async def _give_up(self, why: str) -> None:
        log.error("%s has left the hub for good: %s", self.me, why)
        self.trouble, self.is_dismissed = why, True
        await self.close()

    @property
    def _twin_message(self) -> str:
        return f"{self.me} is serving already, from a copy of its folder. Stop that one first."

    async def _twin(self) -> Identity | None:
        with suppress(CefiError):
            return await self.hello(self.me, Patience(TWIN_WAIT))
        return None

    async def _watch_for_twin(self) -> None:
        """Gives way to an earlier process of this member, from a copy of its folder.

        Two may connect in the same moment, as when the hub comes back.
        """
        while not ((twin := await self._twin()) and twin.epoch < self.epoch):
            await asyncio.sleep(TWIN_INTERVAL)
        await self._give_up(self._twin_message)

    def new_call(self) -> str:
        return f"{self._process}-{next(self._numbers)}"

    async def hello(self, peer: str, patience: Patience) -> Identity:
        name = self.new_call()
        return read_hello(peer, self.me, name, await self.call(peer, name, None, patience))

    async def call(self, peer: str, name: str, request: bytes | None, patience: Patience) -> bytes:
        if not self.client.is_connected and (self.is_dismissed or not patience.renews):
            raise Away("the hub cannot be reached")
        if peer not in self.roster.members:
            raise PeerError(f"{self.me}'s federation.json does not list it")
        # Nobody answers to this subject but the hub, when the peer is not connected.
        publish = partial(self.publish, "ask", peer, absence=subject("absent", self.me, name))
        self.calls[name] = peer, Call(name, publish, patience, self._downloads)
        try:
            return await self.calls[name][1].run(request)
        finally:
            del self.calls[name]

    def serve(
        self,
        handle: Callable[[str, str, bytes], Awaitable[bytes]],
        greet: Callable[[str, str], bytes],
        epoch: bytes,
    ) -> None:
        self.answerer, self.epoch = Answerer(handle, greet, partial(self.publish, "reply")), epoch

    async def publish(self, kind: str, peer: str, content: bytes, absence: str = "") -> None:
        """Sends a frame. One that cannot be sent counts as lost."""
        with suppress(nats.errors.Error):
            if self.client.is_connected:
                await self.client.publish(subject(kind, peer, self.me), content, absence)

    async def _hear_request(self, message: Msg) -> None:
        if not (self.answerer and (found := _parsed(message))):
            return
        peer, frame, _ = found
        if peer not in self.roster.members:
            await self.answerer.refuse(peer, frame, Code.UNLISTED)
        elif not frame.call.startswith(self._process):  # or it would take itself for its twin
            await self.answerer.hear(*found)

    async def _hear_reply(self, message: Msg) -> None:
        if found := _parsed(message):
            sender, frame, body = found
            peer, call = self.calls.get(frame.call, (None, None))
            if call and peer == sender:
                call.heard.put_nowait((frame, body))

    async def _hear_absence(self, message: Msg) -> None:
        if found := self.calls.get(message.subject.rpartition(".")[2]):
            found[1].heard.put_nowait(None)


def _parsed(message: Msg) -> tuple[str, Frame, bytes] | None:
    """A message's sender, frame and body; or None, if it holds no frame."""
    try:
        frame, body = Frame.parse(message.data)
    except ValidationError:
        return None
    sender = message.subject.rpartition(".")[2]
    return (sender, frame, body) if len(body) <= frames.PIECE else None
