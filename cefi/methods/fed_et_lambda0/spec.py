from dataclasses import replace

from cefi.methods.fed_et import spec as fed_et

SPEC = replace(
    fed_et.SPEC,
    label="Fed-ET, λ = 0",
    summary="Fed-ET without the term that learns from dissenting clients.",
    colour="#ccb399",
    ignores=fed_et.SPEC.ignores + fed_et.DISSENT,
    preset=fed_et.Trainer(diversity=False),
)
