from cefi.core.method_spec import Spec
from cefi.core.settings import Rate
from cefi.methods.common.copy_settings import CopySettings, search


class SelfTrainingSettings(CopySettings):
    """Each round, a device labels the shared set itself, and learns that beside its own records."""

    threshold: Rate = 0.9
    """The least probability of a label that is learnt."""


SPEC = Spec(
    code="cefi.methods.self_training.method:SelfTraining",
    label="Self-training",
    summary="Solo with pseudo-labels on the shared set. It shows what a gain owes to no peer.",
    colour="#777777",
    family="rival",
    options={"self_training": SelfTrainingSettings},
    reads=("self_training", "augment"),
    search=search("self_training") | {"self_training.threshold": (0, 0.7, 0.9, 0.99)},
    reads_labels="yes",
    shares_parameters="no",
    doubts_far_queries=True,
    sends_queries=False,
    shares_inputs=False,
    sends="nothing but its classes' names",
    reveals="Each device's classes.",
)
