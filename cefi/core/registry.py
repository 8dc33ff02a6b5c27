"""Built-in heads, encoders and rules. Each is an import path, so a name loads no torch."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from cefi.core.encoder_spec import EncoderSpec
from cefi.core.errors import CefiError, unknown

IMPORT_PATH = re.compile(r"[A-Za-z_][\w.]*:[A-Za-z_]\w*")


@dataclass(frozen=True)
class Head:
    """What the planner knows of a built-in head.

    Attributes:
        reads: the keys of the settings `model` that size it.
        cost: a sample's training time relative to `cnn`, for a job's estimated cost.
        takes_half: whether `precision: bf16` applies to it.
    """

    builder: str
    modalities: tuple[str, ...]
    reads: tuple[str, ...] = ()
    cost: float = 1
    takes_half: bool = False


HEADS = {
    "cnn": Head("cefi.models.heads:cnn", ("image",), ("cnn_channels",)),
    "mlp": Head("cefi.models.heads:mlp", ("vector", "image", "series"), ("mlp_width",), 0.2),
    "conv_gru": Head(
        "cefi.models.heads:ConvGru", ("series",), ("series_channels", "recurrent_width"), 2
    ),
    "lstm": Head(
        "cefi.models.heads:Lstm",
        ("text",),
        ("recurrent_width", "word_width", "vocabulary", "max_words"),
        10,
    ),
    "resnet8": Head("cefi.models.deep_heads:resnet8", ("image",), cost=4, takes_half=True),
    "resnet18": Head("cefi.models.deep_heads:resnet18", ("image",), cost=100, takes_half=True),
    "vgg_small": Head("cefi.models.deep_heads:vgg_small", ("image",), cost=10, takes_half=True),
    "vgg19": Head("cefi.models.deep_heads:vgg19", ("image",), cost=80, takes_half=True),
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
        precision="float32",  # bfloat16 keeps its features only within a cosine of 0.98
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
        precision="float32",  # in bfloat16, a few features fall below a cosine of 0.999
        stand_in=True,
    ),
    "dinov2_base": EncoderSpec(
        library="transformers",
        model="facebook/dinov2-base",
        revision="f9e44c814b77203eaa57a6bdbbd535f21ede1415",
        stand_in=True,
    ),
    "minilm": EncoderSpec(
        library="transformers",
        model="sentence-transformers/all-MiniLM-L6-v2",
        revision="1110a243fdf4706b3f48f1d95db1a4f5529b4d41",
        takes_text=True,
    ),
    "distilbert": EncoderSpec(
        library="transformers",
        model="distilbert/distilbert-base-uncased",
        revision="12040accade4e8a0f71eabdb258fecc2e7e948be",
        takes_text=True,
    ),
    "e5_small": EncoderSpec(
        library="transformers",
        model="intfloat/e5-small-v2",
        revision="ffb93f3bd4047442299a41ebb6fa998a38507c52",
        takes_text=True,
        prefix="query: ",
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
    "stand_in_unified": ("vit_supervised", "vit_clip", "dinov2_base"),
    "text": ("minilm", "distilbert", "e5_small"),
    "random": ("random_a", "random_b", "random_c"),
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
    **{
        name: f"cefi.methods.rules:{name}" for name in (*PAPER_RULES, "variance_weighted", "oracle")
    },
    **{name: f"cefi.methods.count_rules:{name}" for name in ("count_vote", "calibrated", "ratio")},
}


def code(kind: str, name: str, registry: Mapping[str, str]) -> str:
    """The import path of a registered name, or the name itself if it is an import path."""
    if name in registry:
        return registry[name]
    if IMPORT_PATH.fullmatch(name):
        return name
    raise CefiError(unknown(kind, name, registry))


def head_of(word: str) -> Head | None:
    """Ours, by its name or its import path."""
    return next((head for name, head in HEADS.items() if word in (name, head.builder)), None)


def takes_half(word: str) -> bool:
    return bool((head := head_of(word)) and head.takes_half)


def trains_in_half(head: str, precision: str, processor: str) -> bool:
    return precision == "bf16" and processor == "cuda" and takes_half(head)
