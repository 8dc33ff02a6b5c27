from cefi.core.settings import Count, Options, Positive
from cefi.methods.recipe import Recipe


class DsFlSettings(Options):
    """The vote on the shared set."""

    rounds: Count = 2
    """How often the answers are pooled."""
    temperature: Positive = 0.25
    """It divides `pooled.sharpening`, so that a lower one reduces the vote's entropy."""


SPEC = Recipe(alignment=None, output="own_tail", rule="count_vote").spec(
    label="DS-FL-style",
    summary="The count-weighted vote on the shared set, distilled into each member's own tail.",
    colour="#998066",
    family="rival",
    options={"ds_fl": DsFlSettings},
    search={"ds_fl.rounds": (1, 2, 3), "ds_fl.temperature": (0.25, 0.5, 1, 2)},
    sends="class counts; shared-set scores",
    reveals="Each member's classes and counts, and enough of its answers to copy its classifier.",
)
