from typing import Annotated

from pydantic import Field

from cefi.core.settings import BatchSize, Count, NonNegative, Options, Positive, Rate, Whole
from cefi.methods.recipe import Recipe


class ProbeSettings(Options):
    passes: Positive = 13.0
    """The passes over the samples."""
    min_steps: Count = 60
    """The fewest steps."""
    steps: Count = 800
    """The most steps."""
    batch_size: BatchSize = 128
    """The samples in a step."""
    lr: Positive = 3e-3
    """Adam's first learning rate."""
    weight_decay: NonNegative = 1e-4
    """The weight decay."""
    width: Count = 256
    """The width of the hidden layer."""
    dropout: Rate = 0.3
    """The dropout rate."""


class RatioSettings(ProbeSettings):
    """The classifier that estimates a device's density ratios."""

    folds: Annotated[int, Field(ge=2)] = 3
    """The folds of the shared set, each scored by a classifier that has not seen it."""


class PooledSettings(ProbeSettings):
    """The classifier that learns the pooled answers."""

    sharpening: Positive = 2.0
    """The factor on the pooled scores, before their softmax."""
    head_steps: Whole = 250
    """The most steps in which a copy of the head is tuned; 0 leaves it as it is."""
    head_lr: Positive = 3e-3
    """The learning rate of those steps."""


SPEC = Recipe(alignment=None, teacher="ratio", output="pooled", rule="ratio").spec(
    summary="The devices pool density ratios of the shared set, and each learns the result.",
    colour="#d55e00",
    options={"ratio": RatioSettings, "pooled": PooledSettings},
    search={"ratio.passes": (6, 13, 26), "ratio.lr": (1e-3, 3e-3), "ratio.dropout": (0.1, 0.3)},
    sends="class counts; shared-set density ratios",
    reveals="Which shared samples resemble a device's data, which suffices to copy its classifier. "
    "Peers keep that for good; a device cannot withdraw it.",
)
