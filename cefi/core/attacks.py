"""The built-in attacks, by what each is after. Each is an import path, so a name loads no torch."""

from collections.abc import Collection, Iterable

from cefi.core import registry
from cefi.core.errors import CefiError

ATTACKS = {
    "reconstruction": {
        name: f"cefi.privacy.inversion:{name}"
        for name in ("nearest", "least_squares", "ridge", "kernel", "decoder")
    },
    "attribute": {"forest": "cefi.privacy.inversion:forest"},
    "membership": {
        "lira": "cefi.privacy.membership:lira",
        "nearest_record": "cefi.privacy.nearest_record:nearest_record",
    },
    "extraction": {"copy": "cefi.privacy.extraction:copy"},
}


def paths_of(goal: str, names: Iterable[str]) -> dict[str, str]:
    return {name: registry.code(f"{goal} attack", name, ATTACKS[goal]) for name in names}


def check_modality(reconstructions: Collection[str], modality: str | None) -> None:
    if reconstructions and modality == "text":
        raise CefiError("the reconstruction attacks need numbers, and take no text")
    if "decoder" in reconstructions and modality not in (None, "image"):
        raise CefiError("the attack `decoder` needs images; `kernel` takes any numbers")
