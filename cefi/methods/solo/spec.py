from cefi.core.method_spec import Spec

SPEC = Spec(
    code="cefi.methods.solo.method:Solo",
    label="Solo",
    summary="The origin answers with its own model.",
    colour="#999999",
    family="paper",
    reads=(),
    reads_labels="no",
    rests_on_shared_set=False,
    cooperates=False,
    sends_queries=False,
    shares_inputs=False,
    shares_parameters="no",
    sends="nothing",
    reveals="Nothing.",
)
