from cefi.core.settings import Count, Options, Positive, Rate
from cefi.methods.common.spec import DISTILLING, rival


class SelectiveFdSettings(Options):
    """The filters that choose the answers to learn from."""

    rounds: Count = 1
    """How often the answers are pooled."""
    bandwidth: Positive = 0.1
    """The kernel's width, as a share of the median distance between own samples."""
    quantile: Rate = 0.25
    """A member answers only above this quantile of its own samples' density ratios."""
    most_ambiguity: Positive = 2.0
    """Drop a pooled answer that is this far from any one class, by the L1 norm. 2 drops none."""


SPEC = rival(
    DISTILLING,
    "cefi.methods.selective_fd.method:SelectiveFd",
    SelectiveFdSettings,
    search={"bandwidth": (0.05, 0.1, 0.3), "quantile": (0.05, 0.25, 0.5), "most_ambiguity": (1, 2)},
    label="Selective-FD-style",
    summary="Distillation in which a member answers only for samples like its own data.",
    colour="#cce6e6",
    sends="class counts; scores of chosen shared samples",
)
