"""A suite's results, as a page that cites them sees them."""

from dataclasses import dataclass
from functools import cached_property

from cefi.bench.plan.job import slug
from cefi.bench.plan.paper_items import item_of
from cefi.bench.report import reproduction
from cefi.bench.results.reader import Results


@dataclass
class Source:
    """`page` is the way to its own page, which is empty from that page itself."""

    results: Results
    page: str = ""

    @property
    def name(self) -> str:
        return ", ".join(self.results.suites)

    @cached_property
    def compared(self) -> list[reproduction.Comparison]:
        return reproduction.comparisons(self.results)

    @cached_property
    def prefixes(self) -> dict[str, str]:
        """What the slugs of each experiment's tables and figures start with."""
        found, taken = dict[str, str](), {"reproduction", "table", "fig"}
        for experiment in self.results.titles:
            prefix = slug(experiment) or "experiment"
            while prefix.lower() in taken:
                prefix += "_"
            taken.add(prefix.lower())
            found[experiment] = prefix
        return found

    def link(self, experiment: str, kind: str) -> str:
        """One that was cut down to a table or figure of the paper shows nothing else."""
        anchor = "headline" if item_of(experiment) else f"{self.prefixes[experiment]}-{kind}"
        return f"{self.page}#{anchor}"
