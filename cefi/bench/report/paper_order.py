"""The paper's tables and figures in its order, and which of a report's items stand for each."""

import re
from dataclasses import dataclass


@dataclass(frozen=True)
class Number:
    """`kinds` are items' slugs within an experiment, less any count at their end."""

    name: str
    topic: str
    kinds: tuple[str, ...]


SHARING = Number("Table I", "What each method shares", ())
BOUND = Number("Sec. III-F", "The bound on an embedding's error", ("bound",))
LABELS = Number("Fig. 4", "Labels on each device", ("labels",))
NUMBERS = (
    *(SHARING, BOUND, LABELS),
    Number("Fig. 5", "Accuracy with pretrained encoders", ("accuracy",)),
    Number("Table II", "Ensemble rules", ("rules",)),
    Number("Fig. 6", "The consensus space, with pretrained encoders", ("tsne", "geometry")),
    Number("Fig. 7", "Text and time series", ("accuracy",)),
    Number("Fig. 8", "Each device under Dirichlet partitions", ("against-solo",)),
    Number("Table III", "Gains under Dirichlet partitions", ("gains",)),
    Number("Fig. 9", "Models trained from scratch", ("accuracy",)),
    Number("Fig. 10", "Five and ten devices", ("accuracy",)),
    Number("Fig. 11", "Each device under Dirichlet partitions, from scratch", ("against-solo",)),
    Number("Table IV", "Gains under Dirichlet partitions, from scratch", ("gains",)),
    Number("Fig. 12", "The consensus space, from scratch", ("tsne", "geometry")),
    Number("Fig. 13", "A shared set from another domain", ("accuracy",)),
    Number("Fig. 14", "The bottleneck", ("ablations",)),
    Number("Table V", "Communication", ("traffic",)),
    Number("Fig. 15", "Reconstruction", ("reconstruction",)),
)


def named_in(title: str) -> set[str]:
    """The numbers in a title such as "CIFAR-100 (Figs. 5 and 14, Table II(b))"."""
    figures = " ".join(re.findall(r"\bFigs?\. (\d+(?:(?:, | and )\d+)*)", title))
    tables = " ".join(re.findall(r"\bTables? ([IV]+(?:(?:, | and )[IV]+)*)\b", title))
    return {f"Fig. {number}" for number in re.findall(r"\d+", figures)} | {
        f"Table {number}" for number in re.findall(r"[IV]+", tables)
    }


def number_of(slug: str, title: str) -> Number | None:
    """Where an item of the experiment with this title belongs, if it is one of the paper's."""
    if not (named := named_in(title)):
        return None
    kind, named = re.sub(r"-\d+$", "", slug), named | {BOUND.name, LABELS.name}
    return next((n for n in NUMBERS if kind in n.kinds and n.name in named), None)
