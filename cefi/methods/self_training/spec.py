from cefi.core.settings import Rate
from cefi.methods.common.copy_settings import CopySettings
from cefi.methods.common.spec import COPYING, rival


class SelfTrainingSettings(CopySettings):
    """Each round, a member labels the shared set itself, and learns that beside its own records."""

    threshold: Rate = 0.9
    """The least probability of a label that is learnt."""


SPEC = rival(
    COPYING,
    "cefi.methods.self_training.method:SelfTraining",
    SelfTrainingSettings,
    search={"threshold": (0, 0.7, 0.9, 0.99)},
    label="Self-training",
    summary="Solo with pseudo-labels on the shared set. It shows what a gain owes to no peer.",
    colour="#777777",
    sends="nothing but its classes' names",
    reveals="Each member's classes.",
)
