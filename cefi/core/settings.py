"""Every size and hyperparameter. The defaults are the paper's (Sec. IV-A) where it gives them."""

from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from cefi.core.errors import CefiError

Count = Annotated[int, Field(ge=1)]
BatchSize = Annotated[int, Field(ge=2)]
Positive = Annotated[float, Field(gt=0)]
NonNegative = Annotated[float, Field(ge=0)]
Fraction = Annotated[float, Field(gt=0, lt=1)]
Rate = Annotated[float, Field(ge=0, lt=1)]
# bf16 applies to ResNets and VGG on a GPU. All else trains in float32 whatever this says.
Precision = Literal["float32", "bf16"]


class Group(BaseModel):
    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True
    )


class Options(Group):
    """The settings of a user's own method: a subclass, with a typed default for each."""


class DataSettings(Group):
    train_limit: Count | None = None
    test_limit: Count | None = None


class SplitSettings(Group):
    shared_fraction: Fraction = 0.2
    shared_limit: BatchSize | None = None
    dev_fraction: Fraction = 0.2
    shared_without: tuple[Annotated[int, Field(ge=0)], ...] = ()  # classes, by their numbers


class PartitionSettings(Group):
    permute_classes: bool = False
    min_samples: BatchSize = 10


class ModelSettings(Group):
    tail_width: Count = 1024
    tail_classes: Literal["all", "own"] = "all"  # those that a device's tail scores
    dropout: Rate = 0.3
    cnn_channels: tuple[Count, Count, Count] = (16, 32, 64)
    series_channels: tuple[Count, Count] = (32, 64)
    recurrent_width: Count = 128
    mlp_width: Count = 256
    word_width: Count = 128
    vocabulary: Count = 20_000
    max_words: Count = 200


class AugmentSettings(Group):
    """Of images, wherever a head is trained: a shift of up to so many pixels, and a mirroring."""

    shift: Annotated[int, Field(ge=0)] = 0
    flip: bool = False

    @property
    def is_on(self) -> bool:
        return bool(self.shift or self.flip)


class Training(Group):
    """Adam under a cosine schedule."""

    epochs: Count = 20
    batch_size: BatchSize = 128
    lr: Positive = 1e-3
    final_lr: NonNegative = 1e-5
    weight_decay: NonNegative = 5e-4


class LocalSettings(Training):
    epochs: Count = 100
    validation_fraction: Rate = 0.2
    patience: Count = 5
    precision: Precision = "float32"


class ContrastiveSettings(Training):
    epochs: Count = 100
    batch_size: BatchSize = 512
    width: Count = 256
    dropout: Rate = 0.3
    temperature: Positive = 0.2


class OutputSettings(Training):
    width: Count = 256
    dropout: Rate = 0.3
    temperature: Positive = 3.0
    direction: Literal["student_teacher", "teacher_student"] = "student_teacher"


class GccaSettings(Group):
    width: Count = 256
    components: Count = 256
    ridge: Positive = 0.05
    power: NonNegative = 2.0


class ProbeSettings(Group):
    """Training makes `passes` over its samples, in at least `min_steps` and at most `steps`."""

    passes: Positive = 13.0
    min_steps: Count = 60
    steps: Count = 800
    batch_size: BatchSize = 128
    lr: Positive = 3e-3
    weight_decay: NonNegative = 1e-4
    width: Count = 256
    dropout: Rate = 0.3


class RatioSettings(ProbeSettings):
    folds: Annotated[int, Field(ge=2)] = 3


class PooledSettings(ProbeSettings):
    sharpening: Positive = 2.0
    head_steps: Annotated[int, Field(ge=0)] = 250
    head_lr: Positive = 3e-3


class DeepSettings(Group):
    """A batch has `batch_size` own samples, and as many shared ones."""

    rounds: Count = 3
    ratio_passes: Positive = 6.0
    passes: Positive = 12.0
    longer_if_augmented: Positive = 1.5
    min_steps: Count = 150
    batch_size: BatchSize = 64
    lr: Positive = 2e-3
    weight_decay: NonNegative = 5e-4
    width: Count = 512
    dropout: Rate = 0.3
    sharpening: Positive = 1.5


class MomentsSettings(Group):
    components: Count = 256
    ridge: Positive = 0.4
    lift: Annotated[int, Field(ge=0)] = 1024
    lifted_ridge: Positive = 0.1
    sharpening: Positive = 1.0
    found_share: Annotated[float, Field(ge=0, le=1)] = 0.25
    shrinkage: Positive = 0.5


class AutoSettings(Group):
    """`noise` is in standard errors of a class's mean."""

    own_share: Fraction = 0.8
    noise: NonNegative = 1.75
    adapt: bool = False  # in the benchmark: to the evaluation samples, without their labels


class PrivacySettings(Group):
    """For `cefi_auto` and `cefi_moments`. No other method can keep such a promise."""

    epsilon: Annotated[float, Field(ge=0.001, le=1000)] | None = None
    delta: Annotated[float, Field(ge=1e-15, lt=0.1)] = 1e-5

    @property
    def is_on(self) -> bool:
        return bool(self.epsilon)

    @property
    def name(self) -> str:
        return f"epsilon={self.epsilon:g} delta={self.delta:g}" if self.epsilon else "none"


class DefenceSettings(Group):
    """docs/privacy.md describes each. `clip` and `noise` go by a row's root mean square."""

    width: Count | None = None
    bits: Literal[1, 2, 3, 4, 5, 6, 7, 8, 16, 32] = 32
    clip: Positive | None = None
    noise: NonNegative = 0
    top_k: Count | None = None
    hard_labels: bool = False
    covers: Literal["all", "embeddings", "answers"] = "all"
    in_fit: bool = True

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


class FedAuxSettings(Group):
    penalty: Positive = 0.01
    sharpening: Positive = 1.0


class SelectiveFdSettings(Group):
    bandwidth: Positive = 0.1
    quantile: Rate = 0.25
    most_ambiguity: Positive = 2.0  # which lets every answer pass


class AnalyticSettings(Group):
    shrinkage: Positive = 1.0


class FedEtSettings(Group):
    rounds: Count = 100
    clients_per_round: Count = 10
    server: str = "vgg19"
    clients: tuple[str, ...] = ()  # heads, which clients take in turn; by default the experiment's
    representation_width: Count = 128
    client_steps: Count = 30
    server_steps: Count = 128
    batch_size: BatchSize = 64
    optimiser: Literal["adam", "sgd"] = "adam"
    lr: Positive = 1e-3
    final_lr: NonNegative = 1e-5
    server_lr: Positive | None = None  # of Adam, whatever the clients use; by default as theirs
    balanced_clients: bool = False
    weigh_by_size: bool = False
    score_every: Count = 1
    weight_decay: NonNegative = 5e-4
    diversity_weight: NonNegative = 0.05
    renormalise_dissent: bool = False
    precision: Precision = "float32"


class AttackSettings(Training):
    """Those of `Training`, and the next three, are the decoder's."""

    epochs: Count = 20
    batch_size: BatchSize = 64
    lr: Positive = 3e-3
    weight_decay: NonNegative = 1e-5
    channels: Count = 32
    validation_fraction: Fraction = 0.1
    patience: Count = 10
    party: Annotated[int, Field(ge=0)] = 0
    victim: Annotated[int, Field(ge=0)] = 1
    known_queries: bool = False
    queries: BatchSize = 2000
    shadows: Annotated[int, Field(ge=4, le=256, multiple_of=2)] = 8
    candidates: Annotated[int, Field(ge=10)] = 10_000
    planted: Annotated[int, Field(ge=0)] = 0


class GeometrySettings(Group):
    samples: Annotated[int, Field(ge=10)] = 1000
    perplexity: Positive = 30.0


class Settings(Group):
    data: DataSettings = DataSettings()
    split: SplitSettings = SplitSettings()
    partition: PartitionSettings = PartitionSettings()
    model: ModelSettings = ModelSettings()
    augment: AugmentSettings = AugmentSettings()
    local: LocalSettings = LocalSettings()
    ce: ContrastiveSettings = ContrastiveSettings()
    co: OutputSettings = OutputSettings()
    gcca: GccaSettings = GccaSettings()
    ratio: RatioSettings = RatioSettings()
    pooled: PooledSettings = PooledSettings()
    deep: DeepSettings = DeepSettings()
    moments: MomentsSettings = MomentsSettings()
    auto: AutoSettings = AutoSettings()
    privacy: PrivacySettings = PrivacySettings()
    defence: DefenceSettings = DefenceSettings()
    fed_aux: FedAuxSettings = FedAuxSettings()
    selective_fd: SelectiveFdSettings = SelectiveFdSettings()
    analytic: AnalyticSettings = AnalyticSettings()
    fed_et: FedEtSettings = FedEtSettings()
    attack: AttackSettings = AttackSettings()
    geometry: GeometrySettings = GeometrySettings()

    @model_validator(mode="after")
    def _learn_the_narrow_embedding(self) -> Self:
        """Cutting off a wide one would cost far more accuracy."""
        for name in ("ce", "gcca"):
            if self.defence.width and (group := getattr(self, name)).width > self.defence.width:
                vars(self)[name] = group.model_copy(update={"width": self.defence.width})
        return self


# Where the paper's pretrained-encoder setting departs from its scratch setting.
FROZEN_DEFAULTS = {"local": {"epochs": 20, "batch_size": 64}, "co": {"batch_size": 64}}
