"""The built-in methods' specs, all the settings, and a method as plain values. No torch."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from importlib import import_module
from typing import TYPE_CHECKING, Any

from pydantic import create_model

from cefi.core.errors import CefiError, unknown
from cefi.core.method_spec import Family, Spec
from cefi.core.registry import IMPORT_PATH
from cefi.core.settings import CommonSettings
from cefi.methods import BUILT_IN
from cefi.methods.recipe import Recipe

SPECS: dict[str, Spec] = {
    name: replace(import_module(f"cefi.methods.{name}.spec").SPEC, name=name) for name in BUILT_IN
}
DEFAULT = "cefi_auto"
SUITES_DEFAULTS = ("solo", "input_sharing", "centralised", "cefi", "cefi_strict", "cefi_plus")
PARTS = "parts"  # the name of a recipe that is none of ours
PROTECTIONS = ("privacy", "defence")
_PRIVATE = " and ".join(name for name, spec in SPECS.items() if spec.takes_epsilon)
ONLY_PRIVATE = f"only {_PRIVATE} are differentially private"

_GROUPS: dict[str, Any] = {
    name: (group, group()) for spec in SPECS.values() for name, group in spec.options.items()
}
if TYPE_CHECKING:
    Settings = CommonSettings
else:
    Settings = create_model("Settings", __base__=CommonSettings, __module__=__name__, **_GROUPS)
ANY_GROUP = ("model", "augment", "local", "privacy", *_GROUPS)  # that a user's method may read


@dataclass(frozen=True)
class MethodRef:
    """A built-in name, `parts`, or the import path of a user's class; and that class's options."""

    name: str
    options: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def of(cls, method: str | Recipe) -> "MethodRef":
        if isinstance(method, Recipe):
            spec = method.spec()
            name = next((name for name, ours in SPECS.items() if ours.preset == method), PARTS)
            return cls(name if spec.family != "own" else spec.code, method.model_dump())
        if method in SPECS and SPECS[method].code:
            return cls(method, preset.model_dump() if (preset := SPECS[method].preset) else {})
        if IMPORT_PATH.fullmatch(method):
            return cls(method)
        raise CefiError(unknown("method", method, (name for name in SPECS if SPECS[name].code)))

    @property
    def is_ours(self) -> bool:
        return ":" not in self.name

    @property
    def spec(self) -> Spec:
        """The method's spec. That of a user's class holds only its path: nothing is imported."""
        if self.name == PARTS:
            return replace(Recipe.model_validate(self.options).spec(), name=PARTS)
        if self.is_ours and self.name not in SPECS:
            raise CefiError(f"{unknown('method', self.name, SPECS)} A later release may have it.")
        return SPECS.get(self.name) or Spec(name=self.name, code=self.name)


def family(*kinds: Family) -> tuple[str, ...]:
    return tuple(name for name, spec in SPECS.items() if spec.family in kinds)


def values_of(settings: Settings, keys: Collection[str]) -> dict[str, dict[str, Any]]:
    """Gives, by group, the settings that `keys` name, as `group` or as `group.key`."""
    groups = {key.partition(".")[0] for key in keys}
    found = {
        group: {k: v for k, v in values.items() if group in keys or f"{group}.{k}" in keys}
        for group, values in settings.model_dump(mode="json", include=groups).items()
    }
    return {group: values for group, values in found.items() if values}


def keys_read(spec: Spec, settings: Settings) -> set[str]:
    """Names the settings that a method reads, as `group.key`. A group that is off has none."""
    groups = [*(ANY_GROUP if spec.reads is None else spec.reads), *["defence"] * spec.cooperates]
    keys = {f"{g}.{key}" for g in groups for key in type(getattr(settings, g)).model_fields}
    off = [name for name in ("privacy", "defence", "augment") if not getattr(settings, name).is_on]
    return {key for key in keys if key.partition(".")[0] not in off} - set(spec.ignores)


def settings_read(spec: Spec, settings: Settings) -> dict[str, dict[str, Any]]:
    return values_of(settings, keys_read(spec, settings))
