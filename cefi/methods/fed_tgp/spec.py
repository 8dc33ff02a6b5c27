from cefi.core.settings import Count, NonNegative, Positive
from cefi.methods.common.copy_settings import PrototypeSettings
from cefi.methods.common.spec import SHARING_MEANS, rival


class FedTgpSettings(PrototypeSettings):
    """Each member pulls its representations towards prototypes that the leader trains."""

    prototype_steps: Count = 100
    """The leader's steps in a round, each on all the members' class means."""
    prototype_lr: Positive = 1e-3
    """Adam's first learning rate at the leader."""
    most_margin: NonNegative = 100.0
    """FedTGP's tau: the most by which a mean must be nearer to its own class than to others."""


SPEC = rival(
    SHARING_MEANS,
    "cefi.methods.fed_tgp.method:FedTgp",
    FedTgpSettings,
    search={"weight": (0.1, 1, 3, 10), "prototype_lr": (3e-4, 1e-3, 3e-3)},
    label="FedTGP",
    summary="FedProto with prototypes that the leader trains to lie a margin apart.",
    colour="#a6b3c4",
)
