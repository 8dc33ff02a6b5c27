from cefi.core.method_spec import Spec
from cefi.core.settings import Count, Options, Positive, Rate


class SelectiveFdSettings(Options):
    """The filters that choose the answers to learn from."""

    rounds: Count = 1
    """How often the answers are pooled."""
    bandwidth: Positive = 0.1
    """The kernel's width, as a share of the median distance between own samples."""
    quantile: Rate = 0.25
    """A device answers only above this quantile of its own samples' density ratios."""
    most_ambiguity: Positive = 2.0
    """Drop a pooled answer that is this far from any one class, by the L1 norm. 2 drops none."""


SPEC = Spec(
    code="cefi.methods.selective_fd.method:SelectiveFd",
    label="Selective-FD-style",
    summary="Distillation in which a device answers only for samples like its own data.",
    colour="#cce6e6",
    family="rival",
    options={"selective_fd": SelectiveFdSettings},
    reads=("selective_fd", "pooled", "augment"),
    ignores=("pooled.sharpening",),
    search={
        "selective_fd.rounds": (1, 2, 3),
        "selective_fd.bandwidth": (0.05, 0.1, 0.3),
        "selective_fd.quantile": (0.05, 0.25, 0.5),
        "selective_fd.most_ambiguity": (1, 2),
    },
    reads_labels="yes",
    doubts_far_queries=True,
    sends_queries=False,
    sends_in_fit="answers",
    shares_inputs=False,
    shares_parameters="no",
    sends="class counts; scores of chosen shared samples",
    reveals="As under `cefi_plus`.",
)
