"""Federated inference: models that share neither inputs nor weights answer together.

The exports are lazy, so that planning a workflow or printing help never imports torch.
"""

import sys
from importlib import import_module
from typing import TYPE_CHECKING, Any

from cefi.core.moved import MovedModules

if TYPE_CHECKING:
    from cefi.api.device import Device
    from cefi.api.federation import Federation, Prediction
    from cefi.core.errors import CefiError
    from cefi.data.dataset import Dataset
    from cefi.methods.federated.loss import fed_et_loss
    from cefi.methods.losses import consensus_loss, distillation_loss
    from cefi.methods.rules import RuleContext, combine

__version__ = "0.1.0"
sys.meta_path.insert(0, MovedModules())

__all__ = [
    "CefiError",
    "Dataset",
    "Device",
    "Federation",
    "Prediction",
    "RuleContext",
    "combine",
    "consensus_loss",
    "distillation_loss",
    "fed_et_loss",
]

_HOMES = {
    "CefiError": "cefi.core.errors",
    "Dataset": "cefi.data.dataset",
    "Device": "cefi.api.device",
    "Federation": "cefi.api.federation",
    "Prediction": "cefi.api.federation",
    "RuleContext": "cefi.methods.rules",
    "combine": "cefi.methods.rules",
    "consensus_loss": "cefi.methods.losses",
    "distillation_loss": "cefi.methods.losses",
    "fed_et_loss": "cefi.methods.federated.loss",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'cefi' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
