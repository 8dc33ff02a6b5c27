from cefi.core.method_spec import Spec
from cefi.core.settings import Count, Options, Positive


class FedAuxSettings(Options):
    """The certainties that weigh each device's logits."""

    rounds: Count = 1
    """How often the answers are pooled."""
    penalty: Positive = 0.01
    """The penalty of the logistic regression that gives them."""
    sharpening: Positive = 1.0
    """The factor on the weighted logits, before their softmax."""


SPEC = Spec(
    code="cefi.methods.fed_aux.method:FedAux",
    label="FedAUX-style",
    summary="Distillation of logits, weighted by how much a sample resembles each device's data.",
    colour="#664d66",
    family="rival",
    options={"fed_aux": FedAuxSettings},
    reads=("fed_aux", "pooled", "augment"),
    ignores=("pooled.sharpening",),
    search={
        "fed_aux.rounds": (1, 2, 3),
        "fed_aux.penalty": (0.001, 0.01, 0.1),
        "fed_aux.sharpening": (0.5, 1, 2),
    },
    reads_labels="yes",
    doubts_far_queries=True,
    sends_queries=False,
    sends_in_fit="answers",
    shares_inputs=False,
    shares_parameters="no",
    sends="class counts; shared-set logits and certainties",
    reveals="As under `cefi_plus`.",
)
