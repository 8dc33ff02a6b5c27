"""Saved layers of earlier formats, brought to today's. Nothing else knows those formats."""

from typing import Any

from pydantic_core import to_json

from cefi.core.rows import digest_of_row
from cefi.core.settings import PrivacySettings
from cefi.methods.catalogue import MethodRef
from cefi.methods.recipe import Recipe
from cefi.protocol.messages import as_kind, under
from cefi.protocol.node import TENSORS
from cefi.protocol.participant import MessageForm
from cefi.stored.releases import SECRET, Releases

RELEASES = "~releases"
EARLIER_DEFAULT = "cefi_strict"  # by which a member's folder of format 1 may have been fitted

Stored = dict[str, Any]

_RECIPES = ("per_device:PerDevice", "pooled:Pooled", "pooled:OwnTail", "deep:Deep")
_NAMES = {
    "baselines:Solo": "solo",
    "baselines:InputSharing": "input_sharing",
    "baselines:EdgeEnsemble": "edge_ensemble",
    "moments.method:Moments": "cefi_moments",
    "rivals.fed_aux:FedAux": "fed_aux",
    "rivals.selective_fd:SelectiveFd": "selective_fd",
    "rivals.analytic:Analytic": "analytic",
    "federated.fed_avg:FedAvg": "fed_avg",
}
_RELEASED_AS: dict[str, tuple[str, Stored]] = {
    "class means": ("Auto", {"own_share": 0.8, "noise": 1.75, "adapt": False}),
    "class sums": (
        "Moments",
        {"components": 256, "ridge": 0.4, "lift": 1024, "lifted_ridge": 0.1}
        | {"sharpening": 1.0, "found_share": 0.25, "shrinkage": 0.5},
    ),
}
_OUTPUTS = {
    "cefi.method.per_device:train": "per_device",
    "cefi.method.pooled:train": "pooled",
    "cefi.method.pooled:train_own_tails": "own_tail",
}


def upgraded(header: Stored, tensors: Stored) -> tuple[Stored, Stored]:
    """Brings the header and the tensors of a file of any format to today's."""
    if header["format"] == 1:
        recipe = header["recipe"]
        parts = recipe | {"output": _OUTPUTS.get(recipe["output"], recipe["output"])}
        method = MethodRef.of(Recipe.model_validate(parts))
        return header | {"method": method, "feature_shape": [header["width"]]}, tensors
    if header["format"] == 2:
        releases = as_kind(RELEASES, _releases(header, under(TENSORS, tensors)))
        return header | {"method": _method(**header["method"])}, tensors | releases
    return header, tensors


def _method(code: str, options: Stored) -> MethodRef:
    """Finds the method by the import path that its class had in format 2."""
    path = code.removeprefix("cefi.methods.")
    if path == code:
        return MethodRef(code, options)
    if path in _RECIPES:
        return MethodRef.of(Recipe.model_validate(options))
    variant = "fed_df" if options.get("uniform") else "fed_et_lambda0"
    return MethodRef.of(_NAMES.get(path, "fed_et" if options.get("diversity") else variant))


def release_name_of_format_3(form: MessageForm, privacy: PrivacySettings) -> str:
    """Gives the name by which format 3 keyed a release: the method's class, and all its options."""
    name, then = _RELEASED_AS.get(form.kind, (form.kind, {}))
    options = {key: form.options.get(key, default) for key, default in then.items()}
    spent = {"epsilon": privacy.epsilon, "delta": privacy.delta}
    return f"{name} {to_json(options).decode()} {to_json(spent).decode()}"


def _releases(header: Stored, known: Stored) -> Stored:
    """Makes a record of releases for format 2, which had none, but had spent its fit's epsilon.

    The device's message names that release, since a join or a leave renames the fit.
    """
    releases, privacy = Releases(), PrivacySettings.model_validate(header["settings"]["privacy"])
    if privacy.epsilon:
        releases.note(
            digest_of_row(known.get("told/class_counts", header["fit"])).hex(), privacy, {}
        )
    return {name: value for name, value in releases.tensors().items() if name != SECRET}
