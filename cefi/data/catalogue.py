"""The published data sets and the built-in partitions, by name."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from cefi.data import sources


@dataclass(frozen=True)
class Published:
    """A published data set: how it is read, and what is known of it before it is.

    Attributes:
        size: training and test samples of the whole set. Fewer are marked as a subset.
        head: the head that `scratch` means.
        partitions: where this set departs from `PARTITIONS`; None forbids one.
        sites: how many groups its training samples have.
        is_scaled: whether its reader takes the `side` that the cell's encoders need.
    """

    reader: str
    source: sources.Source
    modality: str
    classes: int
    size: tuple[int, int]
    head: str
    stand_in: bool = False
    partitions: Mapping[str, Mapping[str, Any] | None] = field(default_factory=dict)
    sites: int = 0
    is_scaled: bool = False


def _layout(name: str, function: str = "by_layout") -> dict[str, Any]:
    return {
        "function": f"cefi.data.partitions.assign:{function}",
        "layout": f"cefi.data.partitions.layouts:{name}",
    }


NATURAL = {"function": "cefi.data.partitions.natural:natural"}
PARTITIONS: dict[str, dict[str, Any]] = {
    **{name: _layout(name) for name in ("mild", "moderate", "skewed", "disjoint")},
    "anchored_15": {"function": "cefi.data.partitions.by_size:anchored"},
    "balanced": {"function": "cefi.data.partitions.by_size:balanced"},
    "natural": NATURAL,
}
DIRICHLET = re.compile(r"dirichlet(_fine)?_(\d+\.?\d*(?:e[-+]?\d+)?)")
DIRICHLET_EXAMPLES = ("dirichlet_0.1", "dirichlet_0.5", "dirichlet_fine_0.1")
COUNTED = re.compile(r"classes_(\d+)")  # so many classes on each device
FINE_PER_COARSE = 5
MADE_UP = "made_up"  # as a `shared_set`: there is none, so the devices make rows up

_DIGITS = (sources.BUNDLED, "image", 10, (1438, 359), "cnn", True)
_IDX = ("image", 10, (60_000, 10_000), "cnn")
_CIFAR = ((50_000, 10_000), "resnet18")
_HAR = (sources.UCI_HAR, "series", 6)
DATASETS = {
    "digits": Published("cefi.data.digits:read_digits", *_DIGITS),
    "turned_digits": Published("cefi.data.digits:read_turned_digits", *_DIGITS),
    "mnist": Published("cefi.data.mnist:read_mnist", sources.MNIST, *_IDX),
    "fashion_mnist": Published("cefi.data.mnist:read_fashion_mnist", sources.FASHION_MNIST, *_IDX),
    "cifar10": Published("cefi.data.cifar:read_cifar10", sources.CIFAR10, "image", 10, *_CIFAR),
    "cifar100": Published(
        "cefi.data.cifar:read_cifar100",
        sources.CIFAR100,
        "image",
        20,
        *_CIFAR,
        partitions={
            **{name: _layout(name, "by_fine_layout") for name in ("mild", "moderate", "disjoint")},
            "skewed": None,
        },
    ),
    "cifar100_fine": Published(
        "cefi.data.cifar:read_cifar100_fine", sources.CIFAR100, "image", 100, *_CIFAR
    ),
    "uci_har": Published(
        "cefi.data.uci_har:read_uci_har", *_HAR, (7352, 2947), "conv_gru", sites=21
    ),
    "uci_har_subjects": Published(
        "cefi.data.uci_har:read_by_subject", *_HAR, (7124, 2995), "conv_gru", sites=30
    ),
    "heart": Published(
        "cefi.data.heart:read_heart", sources.HEART, "vector", 2, (613, 307), "mlp", sites=4
    ),
    "gas_drift": Published(
        "cefi.data.sensors:read_gas_drift",
        sources.GAS_DRIFT,
        "vector",
        6,
        (9273, 4637),
        "mlp",
        sites=10,
    ),
    "landmine": Published(
        "cefi.data.sensors:read_landmine",
        sources.LANDMINE,
        "vector",
        2,
        (9880, 4940),
        "mlp",
        sites=29,
    ),
    "pacs": Published(
        "cefi.data.pacs:read_pacs",
        sources.PACS,
        "image",
        7,
        (7993, 1998),
        "cnn",
        sites=4,
        is_scaled=True,
    ),
    "imdb": Published(
        "cefi.data.imdb:read_imdb",
        sources.IMDB,
        "text",
        27,
        (54_214, 54_200),
        "lstm",
        partitions={"disjoint": {"function": "cefi.data.partitions.by_size:disjoint"}},
    ),
}
