from dataclasses import replace

from cefi.methods.fed_et import spec as fed_et

SPEC = replace(
    fed_et.SPEC,
    label="FedDF-style",
    summary="As Fed-ET, but the server distils the clients' plain mean.",
    colour="#333333",
    ignores=fed_et.SPEC.ignores + fed_et.DISSENT,
    preset=fed_et.Trainer(diversity=False, uniform=True),
)
