from dataclasses import replace

from cefi.methods.common.federated.spec import AVERAGING

SPEC = replace(
    AVERAGING,
    code="cefi.methods.common.federated.averaging:FedAvg",
    label="FedAvg",
    summary="Federated learning in which every client trains the large model itself.",
    colour="#4d1a4d",
)
