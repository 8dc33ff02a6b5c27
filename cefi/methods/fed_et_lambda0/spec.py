from dataclasses import replace

from cefi.methods.common.federated.spec import DISSENT, TRANSFER, Trainer

SPEC = replace(
    TRANSFER,
    label="Fed-ET, λ = 0",
    summary="Fed-ET without the term that learns from dissenting clients.",
    colour="#ccb399",
    ignores=TRANSFER.ignores + DISSENT,
    preset=Trainer(diversity=False),
)
