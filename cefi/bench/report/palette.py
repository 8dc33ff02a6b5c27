"""One colour and one marker for each method, throughout a report."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from cefi.bench.report.choices import spec_of
from cefi.bench.report.wording import name
from cefi.methods.catalogue import SPECS

MARKERS = "o^sDvP*X<>"
HUES = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9")  # Okabe and Ito's
# Any two differ under each kind of colour blindness; a test of the figures measures that.
COLOURS = {method: spec.colour for method, spec in SPECS.items()}
# For users' methods, in the order in which the suite names them.
SPARE = ("#cce633", "#66e6ff", "#3380ff", "#668080", "#8099b3")


@dataclass(frozen=True)
class Palette:
    own_methods: Sequence[str] = ()

    def colour(self, method: str) -> str:
        return spec_of(method).colour or SPARE[self.own_methods.index(method) % len(SPARE)]

    def marker(self, method: str) -> str:
        return MARKERS[[*COLOURS, *self.own_methods].index(method) % len(MARKERS)]

    def style(self, rows: pd.DataFrame) -> dict[str, Any]:
        """For one method's rows under one rule. The label names both."""
        method, rule = rows["method"].iloc[0], rows["rule"].iloc[0]
        label = name(method) + ("" if rule == "none" else f" ({rule})")
        return {"color": self.colour(method), "label": label}
