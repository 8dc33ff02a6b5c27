"""The name, the colour and the marker that a method has throughout a report."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import pandas as pd

from cefi.core.method_spec import Spec
from cefi.methods.catalogue import SPECS

MARKERS = "o^sDvP*X<>"
HUES = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9")  # Okabe and Ito's
# For users' methods, in the order in which the suite names them.
SPARE_COLOURS = ("#cce633", "#66e6ff", "#3380ff", "#668080", "#8099b3")
ADAPTED, ALONE = "adapted", "alone"
# Variants of these names stand beside the methods, and not only among the ablations.
VARIANTS = {"": "", ADAPTED: "adapted", ALONE: "without peers"}
GREETINGS = ("class_names", "sizes", "digests")  # every fit sends them


@dataclass(frozen=True)
class MethodNames:
    """How a report shows its methods.

    Attributes:
        chosen: those that the user asked for, in order, each with a label or "". Empty for all.
        own: the user's own methods, in the order in which they ran.
        own_specs: of those of them that have described themselves.
    """

    chosen: Mapping[str, str] = field(default_factory=dict)
    own: Sequence[str] = ()
    own_specs: Mapping[str, Spec] = field(default_factory=dict)

    def spec(self, method: str) -> Spec:
        return SPECS.get(method) or self.own_specs.get(method) or Spec()

    def label(self, method: str, variant: str = "") -> str:
        label = self.chosen.get(method) or self.spec(method).label or method
        return f"{label}, {VARIANTS.get(variant, variant)}" if variant else label

    def colour(self, method: str) -> str:
        return self.spec(method).colour or SPARE_COLOURS[self._own_place(method)]

    def marker(self, method: str) -> str:
        return MARKERS[[*SPECS, *self.own].index(method) % len(MARKERS)]

    def competes(self, method: str) -> bool:
        """Says whether it can lead. One that shares inputs is only a reference."""
        return not self.spec(method).shares_inputs

    def sends(self, method: str, traffic: pd.DataFrame) -> str:
        """Says what it sends: in its own words, or else by the kinds of message in its ledger."""
        if self.spec(method).sends:
            return self.spec(method).sends
        kinds = traffic.loc[traffic["method"] == method, "kind"].unique()
        return "in its fit: " + ("; ".join(k for k in kinds if k not in GREETINGS) or "nothing")

    def _own_place(self, method: str) -> int:
        return self.own.index(method) % len(SPARE_COLOURS)
