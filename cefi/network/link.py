"""A member's link to its peers, for code that does not use asyncio. It carries bytes, in secret."""

import asyncio
import logging
import os
import threading
from collections import defaultdict
from collections.abc import Awaitable, Callable, Coroutine, Mapping
from concurrent.futures import CancelledError
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

from cefi.core.errors import CefiError
from cefi.network import frames
from cefi.network.asking import Away, Patience, PeerError, Refused, signed_refusal
from cefi.network.channel import Channel, Identity
from cefi.network.keys import Keys, Pins
from cefi.network.refusals import Code, Rejected
from cefi.network.roster import Roster
from cefi.network.switchboard import Switchboard

T = TypeVar("T")
Handler = Callable[[str, bytes], Awaitable[bytes]]
DONE, REFUSED = b"+", b"-"  # the first byte of a reply
log = logging.getLogger("cefi")


class Link:
    """Asks peers and answers them, through an event loop in a thread of its own.

    Args:
        handle: gives the reply to a peer's request, or refuses it by a `CefiError`. With None,
            the link only asks.
        is_patient: whether it goes on while the hub is down.
        has_keys: without, it can only say hello, and makes no key in the folder.
    """

    def __init__(
        self,
        folder: Path,
        handle: Handler | None = None,
        is_patient: bool = False,
        has_keys: bool = True,
    ) -> None:
        self.folder, self._handle, self._roster = folder, handle, Roster.read(folder)
        self.me, self._inherited, self.refusals = self._roster.me, list[object](), 0
        self._channel = Channel(self.me, Keys.of(folder), Pins(folder)) if has_keys else None
        self._forking, self._last_rejection = threading.Lock(), dict[str, str]()
        self._start(handle is not None, is_patient)

    def _start(self, serves: bool, is_patient: bool) -> None:
        self.board, self._identities = Switchboard(self.folder, self._roster), dict[str, Identity]()
        # Many threads may ask at once, and must not be taken for a flood.
        self._turns: dict[str, asyncio.Semaphore] = defaultdict(
            lambda: asyncio.Semaphore(frames.MOST_CALLS // 2)
        )
        if serves and self._channel:
            self.board.serve(self._answer, self._channel.hello, self._channel.identity.epoch)
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        try:
            self._run(self.board.open(is_patient))
        except BaseException:
            self._stop()
            raise
        self._pid = os.getpid()

    def ask(
        self, requests: Mapping[str, bytes | None], patience: Patience
    ) -> dict[str, bytes | PeerError]:
        """Sends all the requests at once, and gives each peer's reply or why there is none.

        A request of None only says hello.
        """
        if not requests:
            return {}
        if self._pid != os.getpid():
            with self._forking:
                if self._pid != os.getpid():
                    # A fork has none of its parent's threads, and must not close its sockets.
                    self._inherited += [self.board, self._loop]
                    self._start(serves=False, is_patient=True)
        return self._run(self._ask(requests, patience))

    def close(self) -> None:
        if self._pid == os.getpid() and not self._loop.is_closed():
            with suppress(CancelledError):  # the client's own wait, if it is just losing the hub
                self._run(self.board.close())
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

    async def _ask(
        self, requests: Mapping[str, bytes | None], patience: Patience
    ) -> dict[str, bytes | PeerError]:
        calls = (self._call(peer, request, patience) for peer, request in requests.items())
        return dict(zip(requests, await asyncio.gather(*calls), strict=True))

    async def _call(
        self, peer: str, request: bytes | None, patience: Patience
    ) -> bytes | PeerError:
        failure: PeerError
        try:
            async with asyncio.timeout(None if patience.renews else patience.seconds):
                async with self._turns[peer]:
                    if request is None:
                        return (await self.board.hello(peer, patience)).public
                    return await self._in_secret(peer, request, patience)
        except TimeoutError:
            failure = Away(f"it has not answered for {patience.seconds:g} s")
        except PeerError as error:
            failure = error
        except CefiError as error:
            failure = PeerError(str(error))
        if not self.board.client.is_connected:
            failure = Away("the hub cannot be reached")
        if not isinstance(failure, Refused):
            self._identities.pop(peer, None)
        failure.peer = peer
        return failure

    async def _in_secret(self, peer: str, request: bytes, patience: Patience) -> bytes:
        board, channel, known = self.board, self._channel, self._identities.get(peer)
        assert channel
        identity = self._identities[peer] = known or await board.hello(peer, patience)
        name = board.new_call()
        try:
            sealed = await board.call(
                peer, name, channel.request(peer, identity, name, request), patience
            )
        except Refused:
            # Only a new epoch shows that the request has not been carried out.
            self._identities[peer] = await board.hello(peer, patience)
            if not known or self._identities[peer] == identity:
                raise
            return await self._in_secret(peer, request, patience)
        reply = channel.read_reply(peer, identity, name, sealed)
        if reply[:1] != DONE:
            raise signed_refusal(reply[1:])
        return reply[1:]

    async def _answer(self, peer: str, call: str, sealed: bytes) -> bytes:
        """The sealed reply to a request. If there can be none, the cause goes to the own log."""
        try:
            return await self._sealed_reply(peer, call, sealed)
        except CefiError as error:
            self.refusals += 1
            code = error.code if isinstance(error, Rejected) else Code.FAILED
            if code != Code.RESTARTED and self._last_rejection.get(peer) != str(error):
                log.warning("%s did not take %s's request: %s", self.me, peer, error)
                self._last_rejection[peer] = str(error)
            raise Rejected(code) from error

    async def _sealed_reply(self, peer: str, call: str, sealed: bytes) -> bytes:
        assert self._channel and self._handle
        asker, request = self._channel.read_request(peer, call, sealed)
        try:
            reply = DONE + await self._handle(peer, request)
        except CefiError as error:
            reply, self.refusals = REFUSED + str(error).encode(), self.refusals + 1
        return self._channel.reply(peer, asker, call, reply)
