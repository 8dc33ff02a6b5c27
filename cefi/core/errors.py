"""The error whose message is meant for the user."""

from collections.abc import Iterable
from difflib import get_close_matches


class CefiError(ValueError):
    """Bad input or a fault of the environment. The message names the cause and the remedy."""


class CefiWarning(UserWarning):
    """The answers may be worse than expected. The message says why."""


def unknown(kind: str, name: object, valid: Iterable[str]) -> str:
    """Say that `name` is no `kind`, with the nearest valid word."""
    words = sorted(valid)
    nearest = get_close_matches(str(name), words, n=1, cutoff=0.3)
    hint = f" Did you mean {nearest[0]!r}?" if nearest else ""
    listed = ", ".join(words[:30]) + (", ..." if len(words) > 30 else "")
    return f"unknown {kind} {name!r}.{hint} Valid: {listed or 'none'}."
