from cefi.core.settings import Count, Positive
from cefi.methods.common.spec import ProbeSettings


class CopySettings(ProbeSettings):
    """A device's new classifier first learns its own records, for `passes`, and then in rounds."""

    rounds: Count = 5
    """The rounds."""
    round_steps: Count = 30
    """A device's steps in a round."""
    round_lr: Positive = 1e-3
    """Adam's first learning rate in each round."""


def search(group: str) -> dict[str, tuple[float, ...]]:
    rates = 3e-4, 1e-3, 3e-3
    return {f"{group}.rounds": (3, 5, 10), f"{group}.round_lr": rates}
