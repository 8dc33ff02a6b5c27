from cefi.core.settings import BatchSize, Count, NonNegative, Options, Positive, Rate
from cefi.methods.recipe import Recipe


class DeepSettings(Options):
    """The training of a copy of each member's whole network."""

    rounds: Count = 3
    """How often the answers are pooled."""
    ratio_passes: Positive = 6.0
    """The passes over the samples under the density-ratio loss."""
    passes: Positive = 12.0
    """The passes in all the rounds together."""
    longer_if_augmented: Positive = 1.5
    """A factor on both, if `augment` is on."""
    min_steps: Count = 150
    """The fewest steps of either."""
    batch_size: BatchSize = 64
    """The own samples in a step, beside as many shared ones."""
    lr: Positive = 2e-3
    """Adam's first learning rate."""
    weight_decay: NonNegative = 5e-4
    """The weight decay."""
    width: Count = 512
    """The width of the classifier's hidden layer."""
    dropout: Rate = 0.3
    """The dropout rate."""
    sharpening: Positive = 1.5
    """The factor on the pooled scores, before their softmax."""


SPEC = Recipe(alignment=None, teacher="ratio", output="deep", rule="ratio").spec(
    summary="`cefi_plus` with the whole network trained, over a few rounds. It is for heads that "
    "were trained from scratch.",
    colour="#660000",
    options={"deep": DeepSettings},
    search={"deep.rounds": (2, 3, 5), "deep.lr": (1e-3, 2e-3), "deep.sharpening": (1, 1.5, 2)},
    sends="class counts; shared-set scores, in a few rounds",
    reveals="As under `cefi_plus`, in every round.",
)
