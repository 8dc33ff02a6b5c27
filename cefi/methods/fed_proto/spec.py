from cefi.methods.common.copy_settings import PrototypeSettings
from cefi.methods.common.spec import SHARING_MEANS, rival


class FedProtoSettings(PrototypeSettings):
    """Each member pulls its representations towards the federation's class means."""


SPEC = rival(
    SHARING_MEANS,
    "cefi.methods.fed_proto.method:FedProto",
    FedProtoSettings,
    search={"weight": (0.1, 1, 3, 10)},
    label="FedProto",
    summary="Members agree on a prototype of each class, and answer with the nearest one.",
    colour="#99ff00",
)
