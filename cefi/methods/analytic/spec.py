from cefi.core.method_spec import Spec
from cefi.core.settings import Options, Positive, Whole


class AnalyticSettings(Options):
    """The one linear head."""

    shrinkage: Positive = 1.0
    """The shrinkage of the covariance."""
    lift: Whole = 0
    """The random ReLUs that the features pass through first, as under `cefi_moments`; or 0."""


SPEC = Spec(
    code="cefi.methods.analytic.method:Analytic",
    label="Analytic head",
    summary="One linear head for all, from summed moments of a closed-form embedding.",
    colour="#0033b3",
    family="rival",
    options={"analytic": AnalyticSettings},
    reads=("gcca", "analytic"),
    search={"analytic.shrinkage": (0.01, 0.03, 0.1, 0.3, 1, 3), "analytic.lift": (0, 1024)},
    reads_labels="yes",
    doubts_far_queries=True,
    sends_queries=False,
    sends_in_fit="embeddings",
    shares_inputs=False,
    shares_parameters="a linear head's",
    sends="embeddings; class sums; second moments",
    reveals="The leader learns each member's class means and covariance in the embedding. The mean "
    "of a class of one record is that record's embedding.",
)
