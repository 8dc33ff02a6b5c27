"""Federated inference: models that send neither raw inputs nor weights answer together.

The exports are lazy, so that planning a workflow or printing help never imports torch.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from cefi.api.audit import Audit
    from cefi.api.classifier import Classifier
    from cefi.api.device import Device
    from cefi.api.federation import Federation, Prediction
    from cefi.core.errors import CefiError, CefiWarning
    from cefi.core.method_spec import Spec
    from cefi.core.settings import Options
    from cefi.data.dataset import Dataset
    from cefi.member.member import Member as Member
    from cefi.methods.cefi.losses import consensus_loss, distillation_loss
    from cefi.methods.ensemble import Ensemble
    from cefi.methods.fed_et.loss import fed_et_loss
    from cefi.methods.rules import RuleContext, combine
    from cefi.protocol.guard import Exchange, Shape
    from cefi.protocol.messages import Message
    from cefi.protocol.method import Method, operation
    from cefi.protocol.transport import Wrapper
    from cefi.scoring.evaluation import Evaluation

__version__ = "0.1.0"

# Member is left out, since `from cefi import *` must work without the network's packages.
__all__ = [
    "Audit",
    "CefiError",
    "CefiWarning",
    "Classifier",
    "Dataset",
    "Device",
    "Ensemble",
    "Evaluation",
    "Exchange",
    "Federation",
    "Message",
    "Method",
    "Options",
    "Prediction",
    "RuleContext",
    "Shape",
    "Spec",
    "Wrapper",
    "combine",
    "consensus_loss",
    "distillation_loss",
    "fed_et_loss",
    "operation",
]

_HOMES = {
    "Audit": "cefi.api.audit",
    "CefiError": "cefi.core.errors",
    "CefiWarning": "cefi.core.errors",
    "Classifier": "cefi.api.classifier",
    "Dataset": "cefi.data.dataset",
    "Device": "cefi.api.device",
    "Ensemble": "cefi.methods.ensemble",
    "Evaluation": "cefi.scoring.evaluation",
    "Exchange": "cefi.protocol.guard",
    "Federation": "cefi.api.federation",
    "Member": "cefi.member.member",
    "Message": "cefi.protocol.messages",
    "Method": "cefi.protocol.method",
    "Options": "cefi.core.settings",
    "Prediction": "cefi.api.federation",
    "RuleContext": "cefi.methods.rules",
    "Shape": "cefi.protocol.guard",
    "Spec": "cefi.core.method_spec",
    "Wrapper": "cefi.protocol.transport",
    "combine": "cefi.methods.rules",
    "consensus_loss": "cefi.methods.cefi.losses",
    "distillation_loss": "cefi.methods.cefi.losses",
    "fed_et_loss": "cefi.methods.fed_et.loss",
    "operation": "cefi.protocol.method",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'cefi' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
