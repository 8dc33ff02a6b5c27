from cefi.core.method_spec import Spec
from cefi.core.settings import NonNegative
from cefi.methods.common.copy_settings import CopySettings, search


class FedProtoSettings(CopySettings):
    """Each device pulls its representations towards the federation's class means."""

    weight: NonNegative = 1.0
    """FedProto's lambda: the weight of that pull, beside the cross-entropy."""


SPEC = Spec(
    code="cefi.methods.fed_proto.method:FedProto",
    label="FedProto",
    summary="Devices agree on a prototype of each class, and answer with the nearest one.",
    colour="#99ff00",
    family="rival",
    options={"fed_proto": FedProtoSettings},
    reads=("fed_proto", "augment"),
    search=search("fed_proto") | {"fed_proto.weight": (0.1, 1, 3, 10)},
    reads_labels="yes",
    rests_on_shared_set=False,
    sends_in_fit="embeddings",
    shares_parameters="no",
    doubts_far_queries=True,
    sends_queries=False,
    shares_inputs=False,
    sends="class counts; class means, every round",
    reveals="The leader learns each device's classes, counts and class means. The mean "
    "of a class of one record is that record's representation.",
)
