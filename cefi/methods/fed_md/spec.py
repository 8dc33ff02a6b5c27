from cefi.core.settings import Count, Positive
from cefi.methods.common.copy_settings import CopySettings
from cefi.methods.common.spec import COPYING, rival


class FedMdSettings(CopySettings):
    """Each round, a member learns the mean logits of the shared set, and then its own records."""

    round_lr: Positive = 3e-3
    revisit_steps: Count = 3
    """The steps on the own records, after `round_steps` on the shared set."""


SPEC = rival(
    COPYING,
    "cefi.methods.fed_md.method:FedMd",
    FedMdSettings,
    search={"revisit_steps": (1, 3, 10, 30)},
    label="FedMD",
    summary="Rounds of distillation of the members' mean logits, each followed by own training.",
    colour="#99ddff",
    sends_in_fit="answers",
    sends="shared-set logits, every round",
    reveals="Enough of each member's answers to copy its classifier.",
)
