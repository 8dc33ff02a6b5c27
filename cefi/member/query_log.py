"""How many of a member's queries were far out, over all the processes that answer. No torch."""

import logging
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path

from cefi.network.line_log import LineLog

LOG, MOST_BYTES = "queries.jsonl", 4 << 20
log = logging.getLogger("cefi")


@dataclass
class Tally:
    """The queries that one fit has answered on one day.

    Attributes:
        since: the time of the first that the log still holds.
        odd_columns: for each column, how many far-out queries it was the oddest in.
    """

    since: str
    fit: str
    queries: int = 0
    far_out: int = 0
    odd_columns: Counter[str] = field(default_factory=Counter)

    @property
    def far_out_share(self) -> float:
        return self.far_out / self.queries


class QueryLog:
    """Keeps a line of counts for each call of `predict`, and nothing of the queries' values."""

    def __init__(self, folder: Path) -> None:
        self._lines, self._has_failed = LineLog(folder / LOG, MOST_BYTES), False

    def add(self, fit: str, queries: int, far_out: int, odd_columns: Mapping[str, int]) -> None:
        """Notes one call. If the disk is full, the member must still answer, so this only warns."""
        time = datetime.now(UTC).isoformat(timespec="seconds")
        counts = {"queries": queries, "far_out": far_out, "odd_columns": odd_columns}
        try:
            self._lines.append({"time": time, "fit": fit, **counts})
        except OSError as error:
            if not self._has_failed:
                log.warning("queries go uncounted: cannot write %s: %s", self._lines.path, error)
            self._has_failed = True
        else:
            self._has_failed = False

    def tallies(self) -> list[Tally]:
        """Sums the calls by day and by fit, the oldest first."""
        found: dict[tuple[str, str], Tally] = {}
        for entry in self._lines.entries():
            day = entry["time"].partition("T")[0]
            tally = found.setdefault((day, entry["fit"]), Tally(entry["time"], entry["fit"]))
            tally.queries += entry["queries"]
            tally.far_out += entry["far_out"]
            tally.odd_columns.update(entry["odd_columns"])
        return list(found.values())
