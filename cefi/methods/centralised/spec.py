from cefi.core.method_spec import Spec

SPEC = Spec(
    label="Centralised",
    summary="The origin's architecture, trained on the pooled private data. It is a reference "
    "for the benchmark, and no upper bound.",
    colour="#000000",
    family="reference",
    reads=(),
    reads_labels="yes",
    rests_on_shared_set=False,
    cooperates=False,
    sends_queries=False,
    shares_inputs=True,
    shares_parameters="no",
    sends="all private samples and labels",
    reveals="All the private data.",
)
