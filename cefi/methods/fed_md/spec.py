from cefi.core.method_spec import Spec
from cefi.core.settings import Count, Positive
from cefi.methods.common.copy_settings import CopySettings, search


class FedMdSettings(CopySettings):
    """Each round, a device learns the mean logits of the shared set, and then its own records."""

    round_lr: Positive = 3e-3
    revisit_steps: Count = 3
    """The steps on the own records, after `round_steps` on the shared set."""


SPEC = Spec(
    code="cefi.methods.fed_md.method:FedMd",
    label="FedMD",
    summary="Rounds of distillation of the devices' mean logits, each followed by own training.",
    colour="#99ddff",
    family="rival",
    options={"fed_md": FedMdSettings},
    reads=("fed_md", "augment"),
    search=search("fed_md") | {"fed_md.revisit_steps": (1, 3, 10, 30)},
    reads_labels="yes",
    sends_in_fit="answers",
    shares_parameters="no",
    doubts_far_queries=True,
    sends_queries=False,
    shares_inputs=False,
    sends="shared-set logits, every round",
    reveals="Enough of each device's answers to copy its classifier.",
)
