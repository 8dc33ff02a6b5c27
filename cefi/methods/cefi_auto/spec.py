from cefi.core.method_spec import Spec
from cefi.core.settings import Fraction, NonNegative, Options


class AutoSettings(Options):
    """The default method."""

    own_share: Fraction = 0.8
    """The share of queries that is taken to be of the own site, until `adapt` is called."""
    noise: NonNegative = 1.75
    """The noise on a class's mean, in standard errors. An epsilon replaces it with its own."""
    alone: bool = False
    """Use no peer's message. That shows how much of the gain a member could have by itself."""
    adapt: bool = False
    """In the benchmark only: adapt to the samples that are scored, without their labels."""


SPEC = Spec(
    code="cefi.methods.cefi_auto.method:Auto",
    summary="The default. Class means in one exchange. The origin's own rows decide how far it "
    "trusts them, and how far its own model.",
    colour="#8877ff",
    family="ours",
    options={"auto": AutoSettings},
    reads=("auto", "privacy"),
    benchmark_only=("auto.adapt",),
    # Its noise buys privacy, which a search for accuracy would spend.
    search={"auto.own_share": (0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95)},
    reads_labels="if it has them",
    needs_shared_set=False,
    hedges=True,
    doubts_far_queries=True,
    takes_epsilon=True,
    is_additive=True,
    newcomer_can_lead=True,
    sends_queries=False,
    sends_in_fit="answers",
    shares_inputs=False,
    shares_parameters="no",
    sends="class counts; noisy class means, as scores",
    reveals="Each member's classes and counts. One who has a member's head can work out its noisy "
    "class means.",
)
