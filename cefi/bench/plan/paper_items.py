"""The paper's tables and figures in its order, and the least that each needs to have run."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

BESIDE = ("solo", "input_sharing", "cefi")
GAINS = ("solo", "cefi")


@dataclass(frozen=True, eq=False)
class PaperItem:
    """An experiment stands for it if its title names it, and it has a cell such as the paper shows.

    Attributes:
        kinds: the slugs of an experiment's tables or figures that show it, less any count.
        cell: for some axes of an experiment, a pattern that the paper's values match.
        keys: what it needs in place of an experiment's own keys.
    """

    name: str
    topic: str
    kinds: tuple[str, ...]
    methods: tuple[str, ...] = ("cefi",)
    cell: Mapping[str, str] = field(default_factory=dict)
    keys: Mapping[str, Any] = field(default_factory=dict)

    @property
    def slug(self) -> str:
        """Its name for `only`, and that of its file."""
        return re.sub(r"\W+", "-", self.name.lower()).strip("-")

    def shows(self, axis: str, value: str) -> bool:
        return bool(re.fullmatch(self.cell.get(axis, ".*"), value))

    def stands_for(self, titles: Mapping[str, str], cell: Mapping[str, Any]) -> bool:
        """Whether a cell, of one of the experiments that have these titles, is part of it."""
        if own := item_of(cell["experiment"]):
            return own == self
        is_shown = all(self.shows(axis, cell[axis]) for axis in self.cell)
        return is_shown and self.is_named_in(titles[cell["experiment"]] or "")

    def is_named_in(self, title: str) -> bool:
        """A title such as "CIFAR-100 (Figs. 5 and 14, Table II(b))" names three."""
        figures = " ".join(re.findall(r"\bFigs?\. (\d+(?:(?:, | and )\d+)*)", title))
        tables = " ".join(re.findall(r"\bTables? ([IV]+(?:(?:, | and )[IV]+)*)\b", title))
        named = {f"Fig. {number}" for number in re.findall(r"\d+", figures)}
        named |= {f"Table {number}" for number in re.findall(r"[IV]+", tables)}
        return bool(named) if self in (BOUND, LABELS) else self.name.partition("(")[0] in named


def _rules(part: str, topic: str, **cell: str) -> PaperItem:
    return PaperItem(f"Table II({part})", f"Ensemble rules, {topic}", ("rules",), cell=cell)


_TSNE = {"analyses": ["geometry"]}
SHARING = PaperItem("Table I", "What each method shares", ("sharing",), ("solo",))
BOUND = PaperItem(
    "Sec. III-F", "The bound on an embedding's error", ("bound",), keys={"analyses": ["bound"]}
)
# No encoder changes a partition, so it takes one that costs nothing.
LABELS = PaperItem(
    "Fig. 4",
    "Labels on each device",
    ("labels",),
    ("solo",),
    {"dataset": "cifar10", "partition": "mild|moderate|skewed|disjoint"},
    {"encoders": ["random_a"]},
)
ITEMS = (
    *(SHARING, BOUND, LABELS),
    PaperItem(
        "Fig. 5", "Accuracy with pretrained encoders", ("accuracy",), (*BESIDE, "edge_ensemble")
    ),
    _rules("a", "with three ViTs", encoders=".*unified.*"),
    _rules("b", "with unlike encoders", encoders="heterogeneous|stand_in(?!.*unified).*"),
    _rules("c", "on text and time series", dataset="imdb|uci_har"),
    PaperItem(
        "Fig. 6",
        "The consensus space, with pretrained encoders",
        ("tsne", "geometry"),
        cell={"dataset": "cifar100"},
        keys=_TSNE,
    ),
    PaperItem("Fig. 7", "Text and time series", ("accuracy",), BESIDE),
    PaperItem("Fig. 8", "Each device under Dirichlet partitions", ("against-solo",), GAINS),
    PaperItem("Table III", "Gains under Dirichlet partitions", ("gains",), GAINS),
    PaperItem("Fig. 9", "Models trained from scratch", ("accuracy",), BESIDE),
    PaperItem("Fig. 10", "Five and ten devices", ("accuracy",), BESIDE),
    PaperItem("Fig. 11", "Each device under Dirichlet, from scratch", ("against-solo",), GAINS),
    PaperItem("Table IV", "Gains under Dirichlet partitions, from scratch", ("gains",), GAINS),
    PaperItem(
        "Fig. 12",
        "The consensus space, from scratch",
        ("tsne", "geometry"),
        cell={"dataset": "mnist|cifar10", "partition": r"dirichlet_0\.1"},
        keys=_TSNE,
    ),
    PaperItem("Fig. 13", "A shared set from another domain", ("accuracy",), BESIDE),
    PaperItem("Fig. 14", "The bottleneck", ("ablations",)),
    PaperItem("Table V", "Communication", ("traffic",), keys={"analyses": ["traffic"]}),
    PaperItem(
        "Fig. 15", "Reconstruction", ("reconstruction",), keys={"analyses": ["reconstruction"]}
    ),
)


def items_called(word: str) -> list[PaperItem]:
    """`table-ii` is all three of its parts."""
    return [item for item in ITEMS if re.fullmatch(rf"{re.escape(word)}(-[abc])?", item.slug)]


def item_of(experiment: str) -> PaperItem | None:
    """The one to which `narrowed` has cut this experiment down."""
    return next((item for item in ITEMS if experiment.endswith(f".{item.slug}")), None)


def narrowed(item: PaperItem, experiments: Mapping[str, Mapping[str, Any]]) -> dict[str, Any]:
    """The experiments that stand for `item`, under names of their own, less all that it lacks."""
    if item == SHARING:  # it needs no result, but a report needs a cell
        least = {"dataset": "digits", "encoders": "random_a", "partition": "mild"}
        return {f"digits.{item.slug}": {**least, "methods": item.methods, "title": item.name}}
    found = {}
    for name, own in experiments.items():
        axes = {axis: [v for v in own[axis] if item.shows(axis, v)] for axis in item.cell}
        is_studied = set(item.keys.get("analyses", ())) <= set(own["analyses"])
        if item.is_named_in(own["title"]) and all(axes.values()) and is_studied:
            variants = own["variants"] if "ablations" in item.kinds else {}
            lean = {"analyses": (), "attacks": {}, "defences": (), "variants": variants}
            about = {"title": f"{item.topic} ({item.name})", "methods": item.methods}
            found[f"{name}.{item.slug}"] = {**own, **axes, **lean, **about, **item.keys}
    return dict(list(found.items())[:1]) if item == LABELS else found
