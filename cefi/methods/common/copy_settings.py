from cefi.core.settings import Count, NonNegative, Positive
from cefi.methods.common.spec import ProbeSettings


class CopySettings(ProbeSettings):
    """A member's new classifier first learns its own records, for `passes`, and then in rounds."""

    rounds: Count = 5
    """The rounds."""
    round_steps: Count = 30
    """A member's steps in a round."""
    round_lr: Positive = 1e-3
    """Adam's first learning rate in each round."""


class PrototypeSettings(CopySettings):
    weight: NonNegative = 1.0
    """Lambda: the weight of the pull towards a prototype, beside the cross-entropy."""
