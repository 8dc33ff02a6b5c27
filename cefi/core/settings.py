"""The settings that belong to no one method. The defaults are the paper's (Sec. IV-A), if any.

A setting's docstring is its entry in docs/reference.md.
"""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationInfo, field_validator

from cefi.core.errors import CefiError

Count = Annotated[int, Field(ge=1)]
Whole = Annotated[int, Field(ge=0)]
BatchSize = Annotated[int, Field(ge=2)]
Positive = Annotated[float, Field(gt=0)]
NonNegative = Annotated[float, Field(ge=0)]
Fraction = Annotated[float, Field(gt=0, lt=1)]
Rate = Annotated[float, Field(ge=0, lt=1)]
Precision = Literal["float32", "bf16"]


class Group(BaseModel):
    """Attributes:
    is_embedding: whether its `width` is that of what a query sends.
    as_published: its paper's values, where our defaults depart. Results are marked against these.
    """

    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True
    )
    is_embedding: ClassVar[bool] = False
    as_published: ClassVar[Mapping[str, Any]] = {}


class Options(Group):
    """A group of settings: a subclass, with a typed default and a docstring for each."""

    model_config = ConfigDict(use_attribute_docstrings=True)

    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any:
            # A job of the benchmark has only the settings by which its result is cached.
            if name in type(self).model_fields:
                raise CefiError(f"the setting {name!r} is read, so name its group in Spec.reads")
            return super().__getattr__(name)


class DataSettings(Options):
    """How much of a data set is used."""

    train_limit: Count | None = None
    """Keep a stratified subset of so many training samples."""
    test_limit: Count | None = None
    """The same for the test samples."""


class SplitSettings(Options):
    """How the training samples are cut into private, shared and dev samples."""

    shared_fraction: Fraction = 0.2
    """The share of the training samples that becomes the shared set."""
    shared_limit: BatchSize | None = None
    """Use no more than so many shared samples."""
    dev_fraction: Fraction = 0.2
    """The share that is scored under `evaluate_on: dev`."""
    shared_without: tuple[Whole, ...] = ()
    """The numbers of the classes that the shared set lacks."""
    held_out_site: Whole | None = None
    """The number of a site that gives no shared sample, has no model, and alone is scored."""
    newcomer_rows: Whole = 0
    """The most labelled samples that the held-out site has."""


class PartitionSettings(Options):
    """How the private samples are dealt to the members."""

    permute_classes: bool = False
    """Let the seed choose which classes a layout gives to which member."""
    in_turn: bool = False
    """Under `disjoint`, deal the classes to the members in turn, and not in blocks."""
    min_samples: BatchSize = 10
    """The fewest samples of a member under a Dirichlet partition."""
    bad_peers: Whole = 0
    """The last so many members have the `fault`. They are not scored as origins."""
    fault: Literal["shifted_labels", "wrong_units", "inflated_counts"] = "shifted_labels"
    """Each label is that of the next class; or their records, or their counts, are 100-fold."""


class ModelSettings(Options):
    """The sizes of the local models."""

    tail_width: Count = 1024
    """The width of the tail's hidden layer."""
    tail_classes: Literal["all", "own"] = "all"
    """Whether a tail scores `all` the classes, or only the member's `own`."""
    unit_features: bool = False
    """Scale each sample's features, from a head or a frozen encoder, to length 1."""
    dropout: Rate = 0.3
    """The tail's dropout rate."""
    cnn_channels: tuple[Count, Count, Count] = (16, 32, 64)
    """The channels of the head `cnn`."""
    series_channels: tuple[Count, Count] = (32, 64)
    """The channels of the head `conv_gru`."""
    recurrent_width: Count = 128
    """The width of the heads `conv_gru` and `lstm`."""
    mlp_width: Count = 256
    """The width of the head `mlp`."""
    word_width: Count = 128
    """The width of a word's vector in the head `lstm`."""
    vocabulary: Count = 20_000
    """The most words that `lstm` knows."""
    max_words: Count = 200
    """The most words of a text that `lstm` reads."""


class AugmentSettings(Options):
    """Random changes to images, wherever a head is trained."""

    shift: Whole = 0
    """Shift by up to so many pixels."""
    flip: bool = False
    """Mirror half of the images."""

    @property
    def is_on(self) -> bool:
        return bool(self.shift or self.flip)


class Training(Options):
    """Adam under a cosine schedule."""

    epochs: Count = 20
    """The most passes over the samples."""
    batch_size: BatchSize = 128
    """The samples in a step."""
    lr: Positive = 1e-3
    """Adam's first learning rate."""
    final_lr: NonNegative = 1e-5
    """The learning rate at the end of the cosine schedule."""
    weight_decay: NonNegative = 5e-4
    """The weight decay."""


class LocalSettings(Training):
    """The training of the local models. Frozen encoders have 20 epochs and batches of 64."""

    epochs: Count = 100
    validation_fraction: Rate = 0.2
    """The share of a member's samples that decides when to stop."""
    patience: Count = 5
    """Stop after so many epochs without a new best."""
    refit: bool = False
    """Then train anew on all the samples, up to the best epoch. `centralised` always does."""
    precision: Precision = "float32"
    """`bf16` trains ResNets and VGG in bfloat16 on a GPU."""


class PrivacySettings(Options):
    """Differential privacy, for the methods that take an epsilon."""

    epsilon: Annotated[float, Field(ge=0.001, le=1000)] | None = None
    """The guarantee's epsilon. A smaller one is more private."""
    delta: Annotated[float, Field(ge=1e-15, lt=0.1)] = 1e-5
    """The guarantee's delta."""

    @property
    def is_on(self) -> bool:
        return bool(self.epsilon)

    @property
    def name(self) -> str:
        return f"epsilon={self.epsilon:g} delta={self.delta:g}" if self.epsilon else "none"


class DefenceSettings(Options):
    """What a member takes out of its messages. None of it is a guarantee."""

    width: Count | None = None
    """Send no more than so many numbers for a query."""
    bits: Literal[1, 2, 3, 4, 5, 6, 7, 8, 16, 32] = 32
    """Round each number to so many bits: 1 to 8, 16 or 32."""
    clip: Positive | None = None
    """Scale a row down to this root mean square."""
    noise: NonNegative = 0
    """Add Gaussian noise, as a multiple of a row's root mean square."""
    top_k: Count | None = None
    """Answer with only so many of the highest scores."""
    hard_labels: bool = False
    """Answer with only the label."""
    covers: Literal["all", "embeddings", "answers"] = "all"
    """What `bits`, `clip` and `noise` act on: `all`, `embeddings` or `answers`."""
    in_fit: bool = True
    """Act on the messages of a fit too, and not only on those of queries."""

    @property
    def is_on(self) -> bool:
        return any(
            (self.width, self.bits < 32, self.clip, self.noise, self.top_k, self.hard_labels)
        )

    @property
    def changes_queries(self) -> bool:
        is_blurred = self.bits < 32 or self.clip or self.noise
        return bool(self.width or (is_blurred and self.covers != "answers"))

    @property
    def name(self) -> str:
        given = self.model_dump(exclude_defaults=True).items()
        words = (f"{k}={v:g}" if isinstance(v, float) else f"{k}={v}".lower() for k, v in given)
        return " ".join(words) if self.is_on else "none"

    def check_for_sums(self) -> None:
        if self.in_fit and (self.top_k or self.hard_labels):
            raise CefiError("this method sends sums, which top_k and hard_labels would ruin")


class AttackSettings(Training):
    """The attacks. The first eight settings are those of the attack `decoder`."""

    batch_size: BatchSize = 64
    lr: Positive = 3e-3
    weight_decay: NonNegative = 1e-5
    channels: Count = 32
    """The decoder's channels."""
    validation_fraction: Fraction = 0.1
    """The share of the shared set that decides when to stop."""
    patience: Count = 10
    """Stop after so many epochs without a new best."""
    party: Whole = 0
    """The member that attacks."""
    victim: Whole = 1
    """The member that is attacked."""
    known_queries: bool = False
    """Show the attacker the victim's messages for the shared samples too."""
    queries: BatchSize = 2000
    """The most queries that are attacked."""
    shadows: Annotated[int, Field(ge=4, le=256, multiple_of=2)] = 8
    """How often the membership attack fits the federation."""
    candidates: Annotated[int, Field(ge=10)] = 10_000
    """The most records whose membership is attacked."""
    planted: Whole = 0
    """Attack so many records that have been given a wrong label, in place of those."""


class GeometrySettings(Options):
    """The analysis `geometry`, which draws the embeddings by t-SNE."""

    samples: Annotated[int, Field(ge=10)] = 1000
    """How many samples are drawn."""
    perplexity: Positive = 30.0
    """The perplexity of t-SNE."""


class CommonSettings(Group):
    """`cefi.methods.catalogue.Settings` adds the groups that the methods define."""

    model_config = ConfigDict(validate_default=True)

    data: DataSettings = DataSettings()
    split: SplitSettings = SplitSettings()
    partition: PartitionSettings = PartitionSettings()
    model: ModelSettings = ModelSettings()
    augment: AugmentSettings = AugmentSettings()
    defence: DefenceSettings = DefenceSettings()
    local: LocalSettings = LocalSettings()
    privacy: PrivacySettings = PrivacySettings()
    attack: AttackSettings = AttackSettings()
    geometry: GeometrySettings = GeometrySettings()

    if TYPE_CHECKING:

        def __getattr__(self, group: str) -> Any: ...

    @field_validator("*")
    @classmethod
    def _learn_the_narrow_embedding(cls, group: Any, info: ValidationInfo) -> Any:
        """Cutting off a wide one would cost far more accuracy."""
        width = getattr(info.data.get("defence"), "width", None)
        is_wider = width and group.is_embedding and group.width > width
        return group.model_copy(update={"width": width}) if is_wider else group


# Where the paper's pretrained-encoder setting departs from its scratch setting.
FROZEN_DEFAULTS = {"local": {"epochs": 20, "batch_size": 64}, "co": {"batch_size": 64}}
