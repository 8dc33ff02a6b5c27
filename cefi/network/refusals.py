"""Refusals that cross the hub unsigned, because the request could not be opened or taken in.

The hub could forge one, so only a code crosses, and the asker has its own words for it.
"""

from enum import StrEnum

from cefi.core.errors import CefiError
from cefi.network import frames


class Code(StrEnum):
    ALTERED = "altered"
    RESTARTED = "restarted"
    REPEATED = "repeated"
    UNKNOWN_KEY = "unknown-key"
    UNLISTED = "unlisted"
    TOO_LARGE = "too-large"
    TOO_MUCH = "too-much"
    FAILED = "failed"


WORDS = {
    Code.ALTERED: "a message was altered on its way, or belongs to another call",
    Code.RESTARTED: "it has been restarted",
    Code.REPEATED: "it has carried out this call before",
    Code.UNKNOWN_KEY: (
        "this member's key is not the one that it has pinned. Compare the fingerprints from "
        "`cefi network keys` outside the hub"
    ),
    Code.UNLISTED: "its federation.json does not list this member",
    Code.TOO_LARGE: f"the message is over the limit of {frames.MOST_BYTES:,} bytes",
    Code.TOO_MUCH: (
        f"too much at once: the limit for one peer is {frames.MOST_CALLS} requests and "
        f"{frames.MOST_BYTES:,} bytes"
    ),
    Code.FAILED: "it could not take the request; see its own log",
}


class Rejected(CefiError):
    """A message is not accepted. Its `code` may go to the sender, and its text stays here."""

    def __init__(self, code: Code, text: str = "") -> None:
        super().__init__(text or WORDS[code])
        self.code = code


def words_for(body: bytes) -> str:
    """This member's own words for an unsigned refusal. Nothing of `body` is repeated."""
    known = {code.encode(): words for code, words in WORDS.items()}
    cause = known.get(body, "it gave no cause that this member knows")
    return f"it seems to have refused (unsigned, so the hub could have made this up): {cause}"
