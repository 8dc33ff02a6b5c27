"""One colour and one marker for each method, throughout a report."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from cefi.bench.report.wording import name

MARKERS = "o^sDvP*X<>"
HUES = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9")  # Okabe and Ito's
# Any two differ under each kind of colour blindness; tests/report/test_figures.py measures it.
COLOURS = {
    "solo": "#999999",
    "centralised": "#000000",
    "cefi": "#0072b2",
    "cefi_strict": "#56b4e9",
    "cefi_plus": "#d55e00",
    "cefi_moments": "#e69f00",
    "cefi_deep": "#660000",
    "fed_aux": "#664d66",
    "selective_fd": "#cce6e6",
    "analytic": "#0033b3",
    "input_sharing": "#4d664d",
    "edge_ensemble": "#e6e699",
    "ds_fl": "#998066",
    "fed_et": "#b31a00",
    "fed_et_lambda0": "#ccb399",
    "fed_df": "#333333",
    "fed_avg": "#4d1a4d",
    "cefi_auto": "#8877ff",
}
# For users' methods, in the order in which the suite names them.
SPARE = ("#cce633", "#66e6ff", "#3380ff", "#668080", "#8099b3")


@dataclass(frozen=True)
class Palette:
    own_methods: Sequence[str] = ()

    def colour(self, method: str) -> str:
        return COLOURS.get(method) or SPARE[self.own_methods.index(method) % len(SPARE)]

    def marker(self, method: str) -> str:
        return MARKERS[[*COLOURS, *self.own_methods].index(method) % len(MARKERS)]

    def style(self, rows: pd.DataFrame) -> dict[str, Any]:
        """For one method's rows under one rule. The label names both."""
        method, rule = rows["method"].iloc[0], rows["rule"].iloc[0]
        label = name(method) + ("" if rule == "none" else f" ({rule})")
        return {"color": self.colour(method), "label": label}
