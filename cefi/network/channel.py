"""Messages that the hub can neither read, change nor repeat.

Each is signed with Ed25519, and then encrypted for its receiver by HPKE (RFC 9180). Both steps are
bound to its sender, its receiver, its call and the receiver's epoch. The fit is named inside it.
"""

import hashlib
import json
import secrets
import time
from dataclasses import dataclass, field

from cryptography.exceptions import InvalidSignature, InvalidTag
from cryptography.hazmat.primitives import hpke
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PublicKey

from cefi.core.errors import CefiError
from cefi.network.keys import HALF, Keys, Pins
from cefi.network.refusals import Code, Rejected

SUITE = hpke.Suite(hpke.KEM.X25519, hpke.KDF.HKDF_SHA256, hpke.AEAD.AES_128_GCM)
EPOCH, IDENTITY, SIGNATURE = 16, 16 + 2 * HALF, 64  # bytes
REMEMBERED_CALLS, REMEMBERED_ASKERS = 4096, 1024


@dataclass(frozen=True)
class Identity:
    """A member's public keys and its epoch, which it shows to whoever says hello.

    Attributes:
        epoch: is new whenever the member forgets which calls it has had, as in a restart. It
            starts with the time, so that the later of two processes can give way.
    """

    epoch: bytes
    public: bytes

    @classmethod
    def parse(cls, content: bytes) -> "Identity":
        if len(content) < IDENTITY:
            raise Rejected(Code.ALTERED)
        return cls(content[:EPOCH], content[EPOCH:IDENTITY])


def read_hello(sender: str, receiver: str, call: str, content: bytes) -> Identity:
    identity = Identity.parse(content)
    _verify(
        identity.public,
        content[IDENTITY:],
        _context("hello", sender, receiver, call, identity),
        b"",
    )
    return identity


@dataclass
class _Calls:
    """The numbers of one process's calls. All up to `floor` count as seen."""

    floor: int = -1
    seen: dict[int, None] = field(default_factory=dict)


class Channel:
    """Seals a member's requests and replies, and opens those of its peers."""

    def __init__(self, me: str, keys: Keys, pins: Pins) -> None:
        self.me, self.keys, self.pins = me, keys, pins
        self._begin_epoch(time.time_ns().to_bytes(8))

    def _begin_epoch(self, started: bytes) -> None:
        self.identity = Identity(
            started + secrets.token_bytes(EPOCH - len(started)), self.keys.public
        )
        self._calls: dict[tuple[str, str], _Calls] = {}

    def hello(self, peer: str, call: str) -> bytes:
        context = _context("hello", self.me, peer, call, self.identity)
        return (
            self.identity.epoch
            + self.identity.public
            + self.keys.signing.sign(_signed(context, b""))
        )

    def request(self, peer: str, identity: Identity, call: str, content: bytes) -> bytes:
        """Seals a request for the peer that has shown `identity`."""
        self._check(peer, identity.public)
        context = _context("request", self.me, peer, call, identity)
        return identity.epoch + self.keys.public + self._sealed(context, identity.public, content)

    def read_request(self, peer: str, call: str, content: bytes) -> tuple[Identity, bytes]:
        """Opens a request. Gives the asker's identity, for the reply, and the content."""
        asker = Identity.parse(content)
        if asker.epoch != self.identity.epoch:
            raise Rejected(Code.RESTARTED)
        context = _context("request", peer, self.me, call, self.identity)
        opened = self._opened(context, asker.public, content[IDENTITY:])
        self._check(peer, asker.public)
        self._note(peer, call)
        return asker, opened

    def reply(self, peer: str, asker: Identity, call: str, content: bytes) -> bytes:
        context = _context("reply", self.me, peer, call, Identity(asker.epoch, self.keys.public))
        return self._sealed(context, asker.public, content)

    def read_reply(self, peer: str, identity: Identity, call: str, content: bytes) -> bytes:
        return self._opened(
            _context("reply", peer, self.me, call, identity), identity.public, content
        )

    def _check(self, peer: str, public: bytes) -> None:
        if peer != self.me:
            self.pins.check(peer, public)
        elif public != self.keys.public:
            text = f"{self.me} is serving from another folder, with another key"
            raise Rejected(Code.UNKNOWN_KEY, text)

    def _note(self, peer: str, call: str) -> None:
        process, _, digits = call.rpartition("-")
        calls = self._calls.setdefault((peer, process), _Calls())
        if not digits.isdecimal() or int(digits) <= calls.floor or int(digits) in calls.seen:
            raise Rejected(Code.REPEATED)
        calls.seen[int(digits)] = None
        if len(calls.seen) > REMEMBERED_CALLS:
            calls.floor = max(calls.floor, oldest := next(iter(calls.seen)))
            del calls.seen[oldest]
        if len(self._calls) > REMEMBERED_ASKERS:
            self._begin_epoch(self.identity.epoch[:8])

    def _sealed(self, context: bytes, public: bytes, content: bytes) -> bytes:
        signature = self.keys.signing.sign(_signed(context, content))
        try:
            receiver = X25519PublicKey.from_public_bytes(public[HALF:])
            return SUITE.encrypt(signature + content, receiver, context)
        except ValueError as error:
            raise CefiError(f"nothing can be encrypted for its key: {error}") from error

    def _opened(self, context: bytes, public: bytes, content: bytes) -> bytes:
        try:
            plain = SUITE.decrypt(content, self.keys.decrypting, context)
        except (InvalidTag, ValueError) as error:
            raise Rejected(Code.ALTERED) from error
        _verify(public, plain[:SIGNATURE], context, opened := plain[SIGNATURE:])
        return opened


def _context(kind: str, sender: str, receiver: str, call: str, answerer: Identity) -> bytes:
    words = ["cefi", kind, sender, receiver, call, answerer.epoch.hex(), answerer.public.hex()]
    return json.dumps(words).encode()


def _signed(context: bytes, content: bytes) -> bytes:
    return context + hashlib.sha256(content).digest()


def _verify(public: bytes, signature: bytes, context: bytes, content: bytes) -> None:
    try:
        signer = Ed25519PublicKey.from_public_bytes(public[:HALF])
        signer.verify(signature, _signed(context, content))
    except InvalidSignature as error:
        raise Rejected(Code.ALTERED) from error
