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

# asyncio says this, to no purpose, whenever a stream that was upgraded to TLS ends.
logging.getLogger("asyncio").addFilter(lambda record: "eof_received" not in record.getMessage())
Listener = Callable[[Msg], Awaitable[None]]


class Unreachable(CefiError):
    """The hub does not answer, which time may mend. Any other error is a refusal."""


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
    context, complaints = _context(folder), list[Exception]()

    async def note(error: Exception) -> None:
        complaints[:] = [error]

    try:
        await client.connect(
            f"tls://{roster.hub}",
            tls=context,
            tls_hostname=HUB_IDENTITY,
            error_cb=note,
            allow_reconnect=False,
            max_reconnect_attempts=1,
            reconnect_time_wait=0,
            connect_timeout=5,
            ping_interval=10,
        )
        await listen(client, roster.me, listeners)
    except (OSError, nats.errors.Error) as error:
        await client.close()
        is_vague = isinstance(error, nats.errors.NoServersError) and complaints
        raise _failure(complaints[0] if is_vague else error, roster) from error
    # The hub does not close a connection for this. It only says so.
    if any("permissions violation" in str(complaint).lower() for complaint in complaints):
        await client.close()
        raise CefiError(f"the certificate in {folder} is another member's, and not {roster.me}'s")


async def listen(client: Client, me: str, listeners: Mapping[str, Listener]) -> None:
    for kind, listener in listeners.items():
        await client.subscribe(subject(kind, me, "*"), cb=listener)
    for _ in range(2):  # the first ping may overtake the subscriptions
        await client.flush()


def _failure(error: Exception, roster: Roster) -> CefiError:
    hub, me = f"the hub at {roster.hub}", roster.me
    if isinstance(error, ssl.SSLCertVerificationError):
        return CefiError(f"{hub} is not this federation's: {error.verify_message}")
    if isinstance(error, nats.errors.SecureConnWantedError):
        return CefiError(f"{hub} does not speak TLS")
    if "authorization violation" in str(error).lower():
        return CefiError(f"{hub} does not list {me} as a member, or this certificate is revoked")
    # The hub judges a certificate after the handshake, and hangs up while we read or write.
    hung_up = ConnectionResetError | ConnectionAbortedError | BrokenPipeError
    if isinstance(error, ssl.SSLError | nats.errors.UnexpectedEOF | hung_up):
        return CefiError(f"{hub} refused {me}'s certificate as foreign or expired: {error}")
    cause = str(error) or "no answer"
    return Unreachable(f"cannot reach {hub}: {cause}. Is `cefi network hub` running?")
