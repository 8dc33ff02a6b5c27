"""The largest data that we take. Each is checked before the work that it guards."""

from cefi.core.errors import CefiError

TABLE_BYTES = 2**30
ARRAY_BYTES = 8 * 2**30
SAMPLES = 5_000_000
COLUMNS = 100_000
CLASSES = 1000


def at_most(count: int, limit: int, what: str, remedy: str = "Use a part of the data.") -> None:
    if count > limit:
        raise CefiError(f"{count:,} {what} are over the limit of {limit:,}. {remedy}")
