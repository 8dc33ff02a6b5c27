from dataclasses import replace

from cefi.methods.fed_et import spec as fed_et

_OF_TRANSFER = ("clients", "server_steps", "server_lr", "weigh_by_size")

SPEC = replace(
    fed_et.SPEC,
    code="cefi.methods.fed_avg.method:FedAvg",
    label="FedAvg",
    summary="Federated learning in which every client trains the large model itself.",
    colour="#4d1a4d",
    ignores=(*fed_et.SPEC.ignores, *fed_et.DISSENT, *(f"fed_et.{key}" for key in _OF_TRANSFER)),
    preset=fed_et.Trainer(diversity=False),
    needs_common_encoder=True,
    sends="the large model's weights, every round",
)
