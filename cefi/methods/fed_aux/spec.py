from cefi.core.settings import Count, Options, Positive
from cefi.methods.common.spec import DISTILLING, rival


class FedAuxSettings(Options):
    """The certainties that weigh each member's logits."""

    rounds: Count = 1
    """How often the answers are pooled."""
    penalty: Positive = 0.01
    """The penalty of the logistic regression that gives them."""
    sharpening: Positive = 1.0
    """The factor on the weighted logits, before their softmax."""


SPEC = rival(
    DISTILLING,
    "cefi.methods.fed_aux.method:FedAux",
    FedAuxSettings,
    search={"penalty": (0.001, 0.01, 0.1), "sharpening": (0.5, 1, 2)},
    label="FedAUX-style",
    summary="Distillation of logits, weighted by how much a sample resembles each member's data.",
    colour="#664d66",
    sends="class counts; shared-set logits and certainties",
)
