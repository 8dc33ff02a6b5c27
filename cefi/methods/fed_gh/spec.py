from cefi.core.settings import Positive
from cefi.methods.common.copy_settings import CopySettings
from cefi.methods.common.spec import SHARING_MEANS, rival


class FedGhSettings(CopySettings):
    """The leader trains one last layer on class means, and each member trains on from it."""

    header_lr: Positive = 0.01
    """Adam's first learning rate at the leader, which takes `round_steps` steps too."""


SPEC = rival(
    SHARING_MEANS,
    "cefi.methods.fed_gh.method:FedGh",
    FedGhSettings,
    search={"header_lr": (0.001, 0.003, 0.01, 0.03)},
    label="FedGH",
    summary="One last layer, trained on the members' class means, and then by each on its own.",
    colour="#778899",
    shares_parameters="the last layer's",
)
