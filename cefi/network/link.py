"""A member's link to its peers, for code that does not use asyncio. It carries bytes."""

import asyncio
import itertools
import secrets
import threading
from collections import defaultdict
from collections.abc import Callable, Coroutine, Mapping
from concurrent.futures import CancelledError
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import nats.errors
from nats.aio.client import Client
from nats.aio.msg import Msg
from pydantic import ValidationError

from cefi.core.errors import CefiError
from cefi.network import frames
from cefi.network.answering import Answerer, Handler
from cefi.network.asking import Away, Call, Patience, PeerError
from cefi.network.connection import Listener, connect
from cefi.network.frames import Frame
from cefi.network.roster import Roster, subject

T = TypeVar("T")


class Link:
    """Without `serving`, a handler and a greeting as `Answerer` takes them, it only asks."""

    def __init__(
        self,
        folder: Path,
        roster: Roster,
        serving: tuple[Handler, Callable[[], bytes]] | None = None,
    ) -> None:
        self.me, self._calls = roster.me, dict[str, tuple[str, Call]]()
        # Another process of this member hears the same replies, and must not take them for its own.
        self._names = (f"{own}-{n}" for own in [secrets.token_hex(6)] for n in itertools.count())
        # Many threads may ask at once, and must not be taken for a flood.
        self._turns: dict[str, asyncio.Semaphore] = defaultdict(
            lambda: asyncio.Semaphore(frames.MOST_CALLS // 2)
        )
        listeners: dict[str, Listener] = {"reply": self._hear_reply, "absent": self._hear_absence}
        if serving:
            self._answerer = Answerer(*serving, partial(self._publish, "reply"))
            listeners["ask"] = self._hear_request
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        try:
            self._run(self._connect(folder, roster, listeners))
        except BaseException:
            self._stop()
            raise

    def ask(
        self, requests: Mapping[str, bytes | None], patience: Patience
    ) -> dict[str, bytes | PeerError]:
        """All at once, and each peer's reply or why there is none. None asks for its greeting."""
        return self._run(self._ask(requests, patience)) if requests else {}

    @property
    def dismissal(self) -> str | None:
        """Why the hub has ended the connection for good, if it has."""
        return str(self._client.last_error) if self._client.is_closed else None

    def close(self) -> None:
        if not self._loop.is_closed():
            # The hub may be gone. If the client is just losing it, closing cancels its own wait.
            with suppress(OSError, nats.errors.Error, CancelledError):
                self._run(self._client.close())
            self._stop()

    def _run(self, work: Coroutine[Any, Any, T]) -> T:
        if self._loop.is_closed():
            work.close()
            raise CefiError(f"{self.me} has been closed")
        future = asyncio.run_coroutine_threadsafe(work, self._loop)
        try:
            return future.result()
        finally:
            future.cancel()  # after Ctrl-C

    def _stop(self) -> None:
        async def cancel_the_rest() -> None:
            rest = asyncio.all_tasks() - {asyncio.current_task()}
            for task in rest:
                task.cancel()
            await asyncio.gather(*rest, return_exceptions=True)

        self._run(cancel_the_rest())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    async def _connect(self, folder: Path, roster: Roster, listeners: dict[str, Listener]) -> None:
        self._client = Client()
        await connect(self._client, folder, roster, listeners)

    async def _ask(
        self, requests: Mapping[str, bytes | None], patience: Patience
    ) -> dict[str, bytes | PeerError]:
        calls = (self._call(peer, request, patience) for peer, request in requests.items())
        return dict(zip(requests, await asyncio.gather(*calls), strict=True))

    async def _call(
        self, peer: str, request: bytes | None, patience: Patience
    ) -> bytes | PeerError:
        hub_is_gone = Away("the hub cannot be reached")
        if not self._client.is_connected and not patience.renews:
            return hub_is_gone
        name = next(self._names)
        # Nobody answers to this subject but the hub, when the peer is not connected.
        publish = partial(self._publish, "ask", peer, absence=subject("absent", self.me, name))
        self._calls[name] = peer, Call(name, publish, patience)
        try:
            async with asyncio.timeout(None if patience.renews else patience.seconds):
                async with self._turns[peer]:
                    return await self._calls[name][1].run(request)
        except TimeoutError:
            late = Away(f"it has not answered for {patience.seconds:g} s")
            return late if self._client.is_connected else hub_is_gone
        except PeerError as error:
            return error if self._client.is_connected else hub_is_gone
        finally:
            del self._calls[name]

    async def _publish(self, kind: str, peer: str, content: bytes, absence: str = "") -> None:
        """A frame that cannot be sent counts as lost."""
        with suppress(nats.errors.Error):
            if self._client.is_connected:
                await self._client.publish(subject(kind, peer, self.me), content, absence)

    async def _hear_request(self, message: Msg) -> None:
        if found := _parsed(message):
            await self._answerer.hear(*found)

    async def _hear_reply(self, message: Msg) -> None:
        if found := _parsed(message):
            sender, frame, body = found
            peer, call = self._calls.get(frame.call, (None, None))
            if call and peer == sender:
                call.heard.put_nowait((frame, body))

    async def _hear_absence(self, message: Msg) -> None:
        if found := self._calls.get(message.subject.rpartition(".")[2]):
            found[1].heard.put_nowait(None)


def _parsed(message: Msg) -> tuple[str, Frame, bytes] | None:
    """What is no frame belongs to no call, so nobody can be told of it."""
    try:
        frame, body = Frame.parse(message.data)
    except ValidationError:
        return None
    sender = message.subject.rpartition(".")[2]
    return (sender, frame, body) if len(body) <= frames.PIECE else None
