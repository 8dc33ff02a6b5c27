"""A member's own keys for messages, and the fingerprints by which it knows its peers'.

They are apart from its certificate, whose key may have been made on the hub's host.
"""

import hashlib
import logging
import re
import secrets
from pathlib import Path
from typing import Self

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey

from cefi.core.errors import CefiError
from cefi.core.locks import exclusive
from cefi.core.storage import write_text, writing
from cefi.network.refusals import Code, Rejected

MESSAGE_KEY, PINS = "message.key", "peers"
HALF = 32  # bytes of each of the two keys, private or public
log = logging.getLogger("cefi")


class Keys:
    """A member's keys to sign and to decrypt with. `public` is both their public halves."""

    def __init__(self, private: bytes) -> None:
        self.signing = Ed25519PrivateKey.from_private_bytes(private[:HALF])
        self.decrypting = X25519PrivateKey.from_private_bytes(private[HALF:])
        halves = self.signing.public_key(), self.decrypting.public_key()
        self.public = b"".join(half.public_bytes_raw() for half in halves)

    @classmethod
    def of(cls, folder: Path) -> Self:
        """Reads the folder's keys, and makes them first if it has none."""
        path = folder / MESSAGE_KEY
        if not path.exists():
            with exclusive(folder / ".key.lock"):
                if not path.exists():
                    with writing(path, is_private=True) as file:
                        file.write(secrets.token_bytes(2 * HALF))
        if len(private := path.read_bytes()) != 2 * HALF:
            raise CefiError(f"{path} is damaged. Delete it, and have the peers trust the new key.")
        return cls(private)


def fingerprint(public: bytes) -> str:
    return hashlib.sha256(public).digest()[:20].hex("-", 2)


class Pins:
    """The fingerprint of each peer's key: the one named to `trust`, or else the first one shown."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def of(self, peer: str) -> str | None:
        path = self.folder / PINS / peer
        return path.read_text("ascii", "replace").strip() if path.exists() else None

    def trust(self, peer: str, mark: str) -> None:
        if not re.fullmatch(r"[0-9a-f]{4}(-[0-9a-f]{4}){9}", mark := mark.strip().lower()):
            raise CefiError(f"{mark!r} is no fingerprint, such as `cefi network keys` prints")
        write_text(self.folder / PINS / peer, f"{mark}\n")

    def check(self, peer: str, public: bytes) -> None:
        shown = fingerprint(public)
        if not (pinned := self.of(peer)):
            with exclusive(self.folder / ".key.lock"):
                if not (pinned := self.of(peer)):
                    self.trust(peer, pinned := shown)
                    log.info("%s's key is pinned: %s. Compare it outside the hub.", peer, shown)
        if shown != pinned:
            raise Rejected(
                Code.UNKNOWN_KEY,
                f"the key that {peer} shows, {shown}, is not the pinned one. If {peer} confirms "
                "it outside the hub, accept it with `cefi network trust`.",
            )
