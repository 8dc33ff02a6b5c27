from cefi.core.method_spec import Spec

SPEC = Spec(
    code="cefi.methods.edge_ensemble.method:EdgeEnsemble",
    label="Edge Ensemble",
    summary="Every tail is trained on one common encoder's features, and all vote on each query.",
    colour="#e6e699",
    family="reference",
    reads=(),
    reads_labels="no",
    needs_common_encoder=True,
    rests_on_shared_set=False,
    shares_inputs=False,
    shares_parameters="the encoder's",
    sends="each query's features; logits",
    reveals="Every query's features, from an encoder that they can run themselves.",
)
