"""Federated inference: models that share neither inputs nor weights answer together.

The exports are lazy, so that planning a workflow or printing help never imports torch.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from cefi.data.dataset import Dataset
    from cefi.errors import CefiError
    from cefi.fed_et.loss import fed_et_loss
    from cefi.library.device import Device
    from cefi.library.federation import Federation, Prediction
    from cefi.method.losses import consensus_loss, distillation_loss
    from cefi.rules import RuleContext, combine

__version__ = "0.1.0"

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
    "CefiError": "cefi.errors",
    "Dataset": "cefi.data.dataset",
    "Device": "cefi.library.device",
    "Federation": "cefi.library.federation",
    "Prediction": "cefi.library.federation",
    "RuleContext": "cefi.rules",
    "combine": "cefi.rules",
    "consensus_loss": "cefi.method.losses",
    "distillation_loss": "cefi.method.losses",
    "fed_et_loss": "cefi.fed_et.loss",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'cefi' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
