"""A suite's results, as a page that cites them sees them."""

from dataclasses import dataclass
from functools import cached_property

from cefi.bench.plan.job import slug
from cefi.bench.report.table import row_id
from cefi.bench.results.reader import Results

# The slugs of the report's own tables start with these.
RESERVED = ("reproduction", "table", "fig", "evidence")


@dataclass(eq=False)
class Source:
    """Results, and the way to their own `page`, which is empty from that page itself."""

    results: Results
    page: str = ""

    @property
    def name(self) -> str:
        return ", ".join(self.results.suites)

    @cached_property
    def prefixes(self) -> dict[str, str]:
        """What the slugs of each experiment's tables and figures start with."""
        found, taken = dict[str, str](), set(RESERVED)
        for experiment in self.results.titles:
            prefix = slug(experiment) or "experiment"
            while prefix.lower() in taken:
                prefix += "_"
            taken.add(prefix.lower())
            found[experiment] = prefix
        return found

    def link(self, experiment: str, kind: str, anchor: str) -> str:
        """Gives the address of a row in one of an experiment's tables."""
        return f"{self.page}#{row_id(f'{self.prefixes[experiment]}-{kind}', anchor)}"
