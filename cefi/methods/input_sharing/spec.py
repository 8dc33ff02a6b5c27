from cefi.core.method_spec import Spec

SPEC = Spec(
    code="cefi.methods.input_sharing.method:InputSharing",
    label="Input-sharing FI",
    summary="Every member sees the query, and a rule combines their answers.",
    colour="#4d664d",
    family="reference",
    reads=(),
    reads_labels="no",
    rests_on_shared_set=False,
    shares_inputs=True,
    shares_parameters="no",
    sends="each query's input; logits",
    reveals="Every query, as it is.",
)
