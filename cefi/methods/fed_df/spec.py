from dataclasses import replace

from cefi.methods.common.federated.spec import DISSENT, TRANSFER, Trainer

SPEC = replace(
    TRANSFER,
    label="FedDF-style",
    summary="As Fed-ET, but the server distils the clients' plain mean.",
    colour="#333333",
    ignores=TRANSFER.ignores + DISSENT,
    preset=Trainer(diversity=False, uniform=True),
)
