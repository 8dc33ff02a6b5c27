"""Every name that a suite can use. Code is named by import path, so that planning imports none."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from cefi.data import sources
from cefi.errors import CefiError, unknown
from cefi.plan.specs import EncoderSpec

IMPORT_PATH = re.compile(r"[A-Za-z_][\w.]*:[A-Za-z_]\w*")


@dataclass(frozen=True)
class Published:
    """Attributes:
    size: training and test samples of the whole set. Fewer are marked as a subset.
    head: the head that `scratch` means.
    partitions: where this set departs from `PARTITIONS`; None forbids one.
    """

    reader: str
    source: sources.Source
    modality: str
    classes: int
    size: tuple[int, int]
    head: str
    stand_in: bool = False
    partitions: Mapping[str, Mapping[str, Any] | None] = field(default_factory=dict)


def _layout(name: str, function: str = "by_layout") -> dict[str, Any]:
    return {
        "function": f"cefi.partitions.assign:{function}",
        "layout": f"cefi.partitions.layouts:{name}",
    }


PARTITIONS: dict[str, dict[str, Any]] = {
    **{name: _layout(name) for name in ("mild", "moderate", "skewed", "disjoint")},
    "anchored_15": {"function": "cefi.partitions.by_size:anchored"},
    "balanced": {"function": "cefi.partitions.by_size:balanced"},
}
DIRICHLET = re.compile(r"dirichlet(_fine)?_(\d+\.?\d*(?:e[-+]?\d+)?)")
DIRICHLET_EXAMPLES = ("dirichlet_0.1", "dirichlet_0.5", "dirichlet_fine_0.1")
FINE_PER_COARSE = 5

_DIGITS = (sources.BUNDLED, "image", 10, (1438, 359), "cnn", True)
_IDX = ("image", 10, (60_000, 10_000), "cnn")
_CIFAR = ((50_000, 10_000), "resnet18")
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
    "uci_har": Published(
        "cefi.data.uci_har:read_uci_har", sources.UCI_HAR, "series", 6, (7352, 2947), "conv_gru"
    ),
    "imdb": Published(
        "cefi.data.imdb:read_imdb",
        sources.IMDB,
        "text",
        27,
        (54_214, 54_200),
        "lstm",
        partitions={"disjoint": {"function": "cefi.partitions.by_size:disjoint"}},
    ),
}


@dataclass(frozen=True)
class Head:
    """`cost` is a sample's training time relative to `cnn`, for what a job asks of a scheduler."""

    builder: str
    modalities: tuple[str, ...]
    cost: float = 1


HEADS = {
    "cnn": Head("cefi.models.heads:cnn", ("image",)),
    "mlp": Head("cefi.models.heads:mlp", ("vector", "image", "series")),
    "conv_gru": Head("cefi.models.heads:ConvGru", ("series",), 2),
    "lstm": Head("cefi.models.heads:Lstm", ("text",), 10),
    "resnet8": Head("cefi.models.deep_heads:resnet8", ("image",), 4),
    "resnet18": Head("cefi.models.deep_heads:resnet18", ("image",), 100),
    "vgg_small": Head("cefi.models.deep_heads:vgg_small", ("image",), 5),
    "vgg19": Head("cefi.models.deep_heads:vgg19", ("image",), 80),
}
DEFAULT_HEADS = {"image": "cnn", "series": "conv_gru", "text": "lstm", "vector": "mlp"}

LIBRARIES = {
    "timm": "cefi.models.encoders:from_timm",
    "open_clip": "cefi.models.encoders:from_open_clip",
    "transformers": "cefi.models.encoders:from_transformers",
    "random": "cefi.models.encoders:random_features",
}
HUB_LIBRARIES = ("timm", "open_clip", "transformers")

ENCODERS = {
    "vit_supervised": EncoderSpec(
        library="transformers",
        model="google/vit-base-patch16-224",
        revision="3f49326eb077187dfe1c2a2bb15fbd74e6ab91e3",
    ),
    "vit_clip": EncoderSpec(
        library="open_clip",
        model="timm/vit_base_patch16_clip_224.openai",
        revision="977e3dd0ec55ab8da155f2fbeb6b5f54948b6e3d",
    ),
    "vit_dinov3": EncoderSpec(
        library="transformers",
        model="facebook/dinov3-vitb16-pretrain-lvd1689m",
        revision="5931719e67bbdb9737e363e781fb0c67687896bc",
    ),
    "resnet50": EncoderSpec(
        library="timm",
        model="timm/resnet50.a1_in1k",
        revision="767268603ca0cb0bfe326fa87277f19c419566ef",
    ),
    "convnextv2": EncoderSpec(
        library="timm",
        model="timm/convnextv2_base.fcmae_ft_in22k_in1k",
        revision="9e250ed8f88b436472d2b24af26f82a8aa8c719d",
    ),
    "dinov2_small": EncoderSpec(
        library="transformers",
        model="facebook/dinov2-small",
        revision="ed25f3a31f01632728cabb09d1542f84ab7b0056",
        stand_in=True,
    ),
    **{
        f"random_{letter}": EncoderSpec(library="random", model=letter, stand_in=True)
        for letter in "abc"
    },
}
SETUPS = {
    "unified": ("vit_supervised", "vit_clip", "vit_dinov3"),
    "heterogeneous": ("vit_supervised", "resnet50", "convnextv2"),
    "stand_in": ("vit_supervised", "resnet50", "dinov2_small"),
    "random": ("random_a", "random_b", "random_c"),
}

ALIGNMENTS = {"contrastive": "cefi.method.contrastive:align", "gcca": "cefi.method.gcca:align"}
TEACHERS = {
    "local": "cefi.method.distillation:LOCAL",
    "local_thorough": "cefi.method.distillation:LOCAL_THOROUGH",
    "ratio": "cefi.method.ratios:RATIO",
}
OUTPUTS = {
    "per_device": "cefi.method.per_device:train",
    "pooled": "cefi.method.pooled:train",
    "own_tail": "cefi.method.pooled:train_own_tails",
}
PAPER_RULES = (
    "random",
    "hard_vote",
    "soft_vote",
    "logit_mean",
    "max_softmax",
    "min_entropy",
    "min_energy",
)
RULES = {
    **{name: f"cefi.rules:{name}" for name in (*PAPER_RULES, "variance_weighted", "oracle")},
    **{name: f"cefi.count_rules:{name}" for name in ("count_vote", "calibrated", "ratio")},
}
# What devices must tell each other for a rule. A user's own rule is taken to need both.
RULE_NEEDS: dict[str, tuple[str, ...]] = {
    **dict.fromkeys(RULES, ()),
    **dict.fromkeys(("count_vote", "ratio"), ("class_counts",)),
    "calibrated": ("class_counts", "scores"),
}
ANALYSES = {
    name: f"cefi.stages.analyses.{name}:run"
    for name in ("geometry", "bound", "traffic", "reconstruction")
}


def code(kind: str, name: str, registry: Mapping[str, str]) -> str:
    """The import path of a registered name, or the name itself if it is an import path."""
    if name in registry:
        return registry[name]
    if IMPORT_PATH.fullmatch(name):
        return name
    raise CefiError(unknown(kind, name, registry))
