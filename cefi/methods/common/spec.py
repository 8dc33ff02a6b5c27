"""The settings and the specs that several methods share. It imports no torch."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Annotated, Any

from pydantic import Field

from cefi.core.method_spec import Spec
from cefi.core.settings import BatchSize, Count, NonNegative, Options, Positive, Rate, Whole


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
    """The classifier that estimates a member's density ratios."""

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


class GccaSettings(Options):
    """Alignment in closed form, by generalised canonical correlation analysis."""

    is_embedding = True

    width: Count = 256
    """The width of the consensus space."""
    components: Count = 256
    """The principal directions that a member keeps."""
    ridge: Positive = 0.05
    """The ridge of the whitening, as a share of the mean variance."""
    power: NonNegative = 2.0
    """A direction is weighted by this power of the members' agreement on it."""


class MomentsSettings(Options):
    """Class means, carried between members through the shared set."""

    components: Count = 256
    """The principal directions that a member keeps."""
    ridge: Positive = 0.4
    """The ridge of the whitening, as a share of the mean variance."""
    lift: Whole = 1024
    """The random ReLUs for features whose variance lies in few directions; 0 for none."""
    lifted_ridge: Positive = 0.1
    """The ridge after those."""
    sharpening: Positive = 1.0
    """How sharply shared samples are given to the classes that they resemble."""
    found_share: Annotated[float, Field(ge=0, le=1)] = 0.25
    """How far a class's mean moves towards that of those samples."""
    shrinkage: Positive = 0.5
    """The shrinkage of the covariance."""


# Each device learns from its own records in the fit, and then answers its queries alone.
RIVAL = Spec(
    family="rival",
    reads=("augment",),
    reads_labels="yes",
    doubts_far_queries=True,
    sends_queries=False,
    shares_inputs=False,
    shares_parameters="no",
)
DISTILLING = replace(
    RIVAL,
    reads=("pooled", "augment"),
    ignores=("pooled.sharpening",),
    search={"rounds": (1, 2, 3)},
    sends_in_fit="answers",
    reveals="As under `cefi_plus`.",
)
COPYING = replace(RIVAL, search={"rounds": (3, 5, 10), "round_lr": (3e-4, 1e-3, 3e-3)})
SHARING_MEANS = replace(
    COPYING,
    rests_on_shared_set=False,
    sends_in_fit="embeddings",
    sends="class counts; class means, every round",
    reveals="The leader learns each member's classes, counts and class means. The mean "
    "of a class of one record is that record's representation.",
)


def rival(
    kind: Spec,
    code: str,
    settings: type[Options],
    search: Mapping[str, Sequence[Any]],
    **particulars: Any,
) -> Spec:
    """The spec of a rival of that kind. Its group of `settings` is named as its folder is.

    The keys of `search`, which adds to the kind's, are those of that group.
    """
    group = code.split(".")[-2]
    return replace(
        kind,
        code=code,
        options={group: settings},
        reads=(group, *(kind.reads or ())),
        search={f"{group}.{key}": values for key, values in {**kind.search, **search}.items()},
        **particulars,
    )
