from typing import Annotated

from pydantic import Field

from cefi.core.method_spec import Spec
from cefi.core.settings import Count, Options, Positive, Whole


class MomentsSettings(Options):
    """Class means, carried between devices through the shared set."""

    components: Count = 256
    """The principal directions that a device keeps."""
    ridge: Positive = 0.4
    """The ridge of the whitening, as a share of the mean variance."""
    lift: Whole = 1024
    """The random ReLUs for features whose variance lies in few directions; 0 for none."""
    lifted_ridge: Positive = 0.1
    """The ridge after those."""
    sharpening: Positive = 1.0
    """How sharply shared samples are given to the classes that they resemble."""
    found_share: Annotated[float, Field(ge=0, le=1)] = 0.25
    """How far a class's mean moves towards that of those samples."""
    shrinkage: Positive = 0.5
    """The shrinkage of the covariance."""


SPEC = Spec(
    code="cefi.methods.cefi_moments.method:Moments",
    summary="Class means in one exchange, with no gradient step, no noise and no hedge.",
    colour="#e69f00",
    family="ours",
    options={"moments": MomentsSettings},
    reads=("moments", "privacy"),
    search={
        "moments.ridge": (0.1, 0.4, 1),
        "moments.lifted_ridge": (0.03, 0.1, 0.3),
        "moments.shrinkage": (0.1, 0.5, 1),
    },
    reads_labels="yes",
    doubts_far_queries=True,
    takes_epsilon=True,
    is_additive=True,
    sends_queries=False,
    sends_in_fit="answers",
    shares_inputs=False,
    shares_parameters="no",
    sends="class counts; class means, as shared-set scores",
    reveals="Each device's classes and counts. One who has a device's head can work out its exact "
    "class means.",
)
