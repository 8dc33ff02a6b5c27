"""From a method's name to its instances. The benchmark and the library both start here."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import torch

from cefi.core.errors import CefiError
from cefi.core.imports import resolve
from cefi.core.method_spec import Spec
from cefi.core.settings import Group
from cefi.core.validation import checked
from cefi.methods.catalogue import MethodRef, Settings, values_of
from cefi.protocol.cluster import LocalCluster
from cefi.protocol.method import Method
from cefi.protocol.node import SERVER, Node
from cefi.protocol.participant import Participant
from cefi.protocol.transport import Wrap


@dataclass(frozen=True)
class MethodClass:
    """A method whose class has been imported."""

    ref: MethodRef
    kind: type[Method]
    spec: Spec

    @classmethod
    def of(cls, ref: MethodRef, given: Any = None) -> Self:
        """Imports a method's class, unless that is `given`."""
        spec = ref.spec
        kind = given or resolve(spec.code)
        if not (isinstance(kind, type) and issubclass(kind, Method)):
            raise CefiError(f"{spec.code} is no subclass of cefi.Method")
        if not ref.is_ours:
            own = kind.spec if kind.spec.family == "own" else kind.spec.inherited()
            spec = replace(own, name=ref.name, code=ref.name)
        return cls(ref, kind, spec)

    def options(self, settings: Settings) -> Group:
        """Gives its options: those that come with its name, over those in the settings."""
        own = (name for name, group in self.spec.options.items() if group is self.kind.Options)
        values = values_of(settings, list(own)).values()
        return checked(
            self.kind.Options, next(iter(values), {}) | self.ref.options, self.kind.__name__
        )

    def at(self, node: Node, settings: Settings) -> Method:
        method = self.kind(node, settings, self.options(settings))
        method.spec = self.spec  # several built-in methods may share a class
        return method

    def cluster(
        self,
        settings: Settings,
        members: Mapping[int, Participant],
        server: Callable[[], Participant],
        seed: int,
        processor: torch.device,
        wrap: Wrap | None = None,
    ) -> LocalCluster[Method]:
        """`server` makes a participant that holds only the shared set, if the method has one."""
        everyone = {**members, **({SERVER: server()} if self.spec.has_server else {})}
        return LocalCluster(lambda node: self.at(node, settings), everyone, seed, processor, wrap)
