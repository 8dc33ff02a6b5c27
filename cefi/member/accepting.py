"""The methods that a member agrees to run, from what its operator has listed."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from cefi.api.resolved import MethodArgument, ResolvedMethod, reference_to
from cefi.core.errors import CefiError
from cefi.methods.catalogue import Settings


def accepted_methods(
    methods: Iterable[MethodArgument] | Mapping[str, MethodArgument], settings: Mapping[str, Any]
) -> dict[str, ResolvedMethod]:
    """Gives each method with its settings, by the name under which a leader may propose it."""
    if not isinstance(methods, Mapping):
        listed = [methods] if isinstance(methods, str | type) else list(methods)
        if any(isinstance(method, Mapping) for method in listed):
            raise CefiError(
                "give a method of parts a name: methods={'mine': {'alignment': 'gcca'}}"
            )
        methods = {getattr(method, "__name__", str(method)): method for method in listed}
    if not methods:
        raise CefiError("a member must accept at least one method")
    own = [name for name, method in methods.items() if not reference_to(method).is_ours]
    ours = {key: value for key, value in settings.items() if key in Settings.model_fields}
    accepted = {}
    for name, method in methods.items():
        accepted[name] = ResolvedMethod.of(method, ours if own and name not in own else settings)
        if not accepted[name].spec.cooperates:
            raise CefiError(f"under {name} nobody cooperates, so it needs no network")
    unread = frozenset.intersection(*(resolved.unread for resolved in accepted.values()))
    return {name: replace(resolved, given=unread) for name, resolved in accepted.items()}
