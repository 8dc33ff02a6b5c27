from cefi.core.method_spec import Spec
from cefi.methods.common.spec import MomentsSettings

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
    reveals="Each member's classes and counts. One who has a member's head can work out its exact "
    "class means.",
)
