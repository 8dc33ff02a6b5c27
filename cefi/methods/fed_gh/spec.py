from cefi.core.method_spec import Spec
from cefi.core.settings import Positive
from cefi.methods.common.copy_settings import CopySettings, search


class FedGhSettings(CopySettings):
    """The leader trains one last layer on class means, and each device trains on from it."""

    header_lr: Positive = 0.01
    """Adam's first learning rate at the leader, which takes `round_steps` steps too."""


SPEC = Spec(
    code="cefi.methods.fed_gh.method:FedGh",
    label="FedGH",
    summary="One last layer, trained on the devices' class means, and then by each on its own.",
    colour="#778899",
    family="rival",
    options={"fed_gh": FedGhSettings},
    reads=("fed_gh", "augment"),
    search=search("fed_gh") | {"fed_gh.header_lr": (0.001, 0.003, 0.01, 0.03)},
    reads_labels="yes",
    rests_on_shared_set=False,
    sends_in_fit="embeddings",
    shares_parameters="the last layer's",
    doubts_far_queries=True,
    sends_queries=False,
    shares_inputs=False,
    sends="class counts; class means, every round",
    reveals="The leader learns each device's classes, counts and class means. The mean "
    "of a class of one record is that record's representation.",
)
