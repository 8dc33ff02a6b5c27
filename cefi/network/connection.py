"""A member's connection to the hub, under mutual TLS, and why one is refused."""

import logging
import ssl
from collections.abc import Awaitable, Callable, Mapping
from pathlib import Path

import nats.errors
from nats.aio.client import Client
from nats.aio.msg import Msg

from cefi.core.errors import CefiError
from cefi.network.roster import AUTHORITY, CERTIFICATE, HUB_IDENTITY, KEY, Roster, subject

log = logging.getLogger("cefi")
# asyncio says this, to no purpose, whenever a stream that was upgraded to TLS ends.
logging.getLogger("asyncio").addFilter(lambda record: "eof_received" not in record.getMessage())
Listener = Callable[[Msg], Awaitable[None]]


def _context(folder: Path) -> ssl.SSLContext:
    for file, what in ((CERTIFICATE, "certificate"), (KEY, "key"), (AUTHORITY, "authority")):
        if not (folder / file).is_file():
            raise CefiError(f"no {what}: {folder / file} is missing, and the hub needs mutual TLS")
    try:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.load_verify_locations(folder / AUTHORITY)
        context.load_cert_chain(folder / CERTIFICATE, folder / KEY)
    except ssl.SSLError as error:
        raise CefiError(f"the certificate and the key in {folder} are no pair: {error}") from error
    return context


async def connect(
    client: Client, folder: Path, roster: Roster, listeners: Mapping[str, Listener]
) -> None:
    """Once it has connected, the client reconnects for as long as it lives."""
    context, complaints = _context(folder), list[Exception]()

    async def note(error: Exception) -> None:
        if client.options["allow_reconnect"] and list(map(str, complaints)) != [str(error)]:
            log.warning("%s has trouble with the hub: %s", roster.me, error)
        complaints[:] = [error]

    try:
        await client.connect(
            f"tls://{roster.hub}",
            tls=context,
            tls_hostname=HUB_IDENTITY,
            error_cb=note,
            allow_reconnect=False,
            max_reconnect_attempts=1,
            reconnect_time_wait=1,
            connect_timeout=10,
            ping_interval=10,
        )
        for kind, listener in listeners.items():
            await client.subscribe(subject(kind, roster.me, "*"), cb=listener)
        for _ in range(2):  # the first ping may overtake the subscriptions
            await client.flush()
    except (OSError, nats.errors.Error) as error:
        await client.close()
        is_vague = isinstance(error, nats.errors.NoServersError) and complaints
        raise CefiError(_refusal(complaints[0] if is_vague else error, roster)) from error
    # The hub does not close a connection for this. It only says so.
    if any("permissions violation" in str(complaint).lower() for complaint in complaints):
        await client.close()
        raise CefiError(f"the certificate in {folder} is another member's, and not {roster.me}'s")
    client.options |= {"allow_reconnect": True, "max_reconnect_attempts": -1}


def _refusal(error: Exception, roster: Roster) -> str:
    hub = f"the hub at {roster.hub}"
    if isinstance(error, ssl.SSLCertVerificationError):
        return f"{hub} is not this federation's: {error.verify_message}"
    if isinstance(error, nats.errors.SecureConnWantedError):
        return f"{hub} does not speak TLS"
    if "authorization violation" in str(error).lower():
        return f"{hub} does not list {roster.me} as a member"
    # The hub judges a certificate after the handshake, and hangs up while we read or write.
    hung_up = ConnectionResetError | ConnectionAbortedError | BrokenPipeError
    if isinstance(error, ssl.SSLError | nats.errors.UnexpectedEOF | hung_up):
        return f"{hub} refused {roster.me}'s certificate as foreign or expired: {error}"
    return f"cannot reach {hub}: {str(error) or 'no answer'}. Is `cefi network hub` running?"
