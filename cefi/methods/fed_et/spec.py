from dataclasses import replace

from cefi.methods.common.federated.spec import TRANSFER, FedEtSettings, Trainer

SPEC = replace(
    TRANSFER,
    label="Fed-ET",
    summary="Federated learning in which small client models teach one large server model.",
    colour="#b31a00",
    options={"fed_et": FedEtSettings},
    preset=Trainer(),
)
