"""Classifiers that release 2dea93e pickled. Such a pickle holds our objects, by their modules."""

import sys
from importlib import import_module
from typing import Any

from pydantic import BaseModel
from sklearn.pipeline import make_pipeline

from cefi.adapters.estimators import Transforms
from cefi.api.deployed import Deployed
from cefi.api.device import Device
from cefi.models.checkpoints import flattened
from cefi.stored.layers import Layers

MOVED = {
    "cefi.api.estimators": "cefi.adapters.estimators",
    "cefi.api.layers": "cefi.stored.layers",
    "cefi.api.layout": "cefi.adapters.layout",
    "cefi.api.modules": "cefi.adapters.modules",
    "cefi.api.releases": "cefi.stored.releases",
    "cefi.api.tapping": "cefi.adapters.tapping",
    "cefi.methods.cefi_plus.method": "cefi.methods.common.pooling.method",
    "cefi.methods.fed_avg.method": "cefi.methods.common.federated.averaging",
}


def alias_moved_modules() -> None:
    for old, new in MOVED.items():
        sys.modules[old] = import_module(new)


def upgraded(state: dict[str, Any]) -> Deployed:
    """Builds today's parts from the attributes of the old objects, and calls none of them."""
    old = state["_layers"]
    layers = Layers.of_any_format(_plain(old.metadata) | {"format": 3}, flattened(old.states))
    own_method = None if layers.metadata.method.is_ours else state["_resolved"].method.kind
    return Deployed.of(Deployed(_device(vars(state["_device"])), layers, own_method).origin())


def _device(old: dict[str, Any]) -> Device:
    keys = ("classes", "class_counts", "columns", "outputs", "name", "batch_size")
    options, head, tail = {key: old[key] for key in keys}, old["head"], old["tail"]
    if old["_choices"] or old["_inner"] or isinstance(head, Transforms):
        last = old["_choices"].estimator if old["_choices"] else tail.__self__
        steps = head.steps if isinstance(head, Transforms) else []
        return Device.from_sklearn(make_pipeline(*steps, last) if steps else last, **options)
    return Device(head, tail, **options)


def _plain(value: Any) -> Any:
    """Gives the fields that were set. Today's models may have more fields than the pickled ones."""
    if not isinstance(value, BaseModel):
        return value
    return {name: _plain(vars(value)[name]) for name in value.model_fields_set}
