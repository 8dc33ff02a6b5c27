"""Released import paths that now lie elsewhere. Programs and suites that name them keep working."""

import sys
from collections.abc import Sequence
from importlib import import_module
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from types import ModuleType

MOVED = {
    "cefi.errors": "cefi.core.errors",
    "cefi.imports": "cefi.core.imports",
    "cefi.settings": "cefi.core.settings",
    "cefi.rules": "cefi.methods.rules",
    "cefi.count_rules": "cefi.methods.count_rules",
    "cefi.method": "cefi.methods",
    **{
        f"cefi.method.{name}": f"cefi.methods.{name}"
        for name in ("alignment", "contrastive", "distillation", "gcca", "losses")
    },
    **{
        f"cefi.method.{name}": f"cefi.methods.{name}" for name in ("per_device", "pooled", "ratios")
    },
    "cefi.partitions": "cefi.data.partitions",
    **{
        f"cefi.partitions.{name}": f"cefi.data.partitions.{name}"
        for name in ("assign", "by_size", "layouts")
    },
    "cefi.plan": "cefi.bench.plan",
    "cefi.plan.registry": "cefi.core.registry",
    "cefi.plan.specs": "cefi.core.encoder_spec",
}
RENAMED = {
    "cefi.methods.contrastive:align": "cefi.methods.contrastive:Contrastive",
    "cefi.methods.gcca:align": "cefi.methods.gcca:Gcca",
    "cefi.methods.per_device:train": "cefi.methods.per_device:PerDevice",
    "cefi.methods.pooled:train": "cefi.methods.pooled:Pooled",
    "cefi.methods.pooled:train_own_tails": "cefi.methods.pooled:OwnTail",
}


def present_path(path: str) -> str:
    """Today's spelling of `module:attribute`."""
    module, colon, attribute = path.partition(":")
    path = MOVED.get(module, module) + colon + attribute
    return RENAMED.get(path, path)


class MovedModules(MetaPathFinder, Loader):
    def find_spec(
        self, fullname: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        return ModuleSpec(fullname, self) if fullname in MOVED else None

    def exec_module(self, module: ModuleType) -> None:
        sys.modules[module.__name__] = import_module(MOVED[module.__name__])
