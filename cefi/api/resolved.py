"""What a user's `method` and `settings` arguments stand for."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

from cefi.adapters import batches
from cefi.api.device import Device
from cefi.core.errors import CefiError
from cefi.core.method_spec import Spec
from cefi.core.settings import PrivacySettings
from cefi.core.validation import checked
from cefi.methods.assemble import MethodClass
from cefi.methods.catalogue import (
    DEFAULT,
    ONLY_PRIVATE,
    PROTECTIONS,
    MethodRef,
    Settings,
    keys_read,
)
from cefi.methods.recipe import Recipe
from cefi.protocol.method import Method
from cefi.protocol.node import Node
from cefi.stored.layers import LayersMetadata

MethodArgument = str | Mapping[str, Any] | type[Method]


def reference_to(method: MethodArgument) -> MethodRef:
    if isinstance(method, type):
        return MethodRef(f"{method.__module__}:{method.__qualname__}")
    return MethodRef.of(method if isinstance(method, str) else checked(Recipe, method, "method"))


@dataclass(frozen=True)
class ResolvedMethod:
    """A method's class, with its checked settings.

    Attributes:
        is_named: False where the user has left the method to us.
        given: the settings that the user has changed, as `group.key`.
    """

    method: MethodClass
    settings: Settings
    is_named: bool = True
    given: frozenset[str] = frozenset()

    def __post_init__(self) -> None:
        if self.spec.is_idealised:
            raise CefiError("`unify` and `exclude_ood` are idealised, and for the benchmark only")
        for key in self.given.intersection(self.spec.benchmark_only):
            raise CefiError(f"{key} is for the benchmark only; here, call the function of its name")

    @classmethod
    def of(cls, method: MethodArgument | None, settings: Mapping[str, Any]) -> Self:
        ref = reference_to(DEFAULT if method is None else method)
        found = MethodClass.of(ref, method if isinstance(method, type) else None)
        fields = found.kind.Options.model_fields
        names = [key for key in settings if key in fields or key not in Settings.model_fields]
        own = {} if ref.is_ours else {key: settings[key] for key in names}
        groups = {key: value for key, value in settings.items() if key not in own}
        valid = checked(Settings, groups)
        if not ref.is_ours:
            options = replace(found, ref=MethodRef(ref.name, ref.options | own)).options(valid)
            found = replace(found, ref=MethodRef(ref.name, options.model_dump(mode="json")))
        if valid.privacy.epsilon and not found.spec.takes_epsilon:
            raise CefiError(f"privacy.epsilon: {ONLY_PRIVATE}")
        changed = valid.model_dump(exclude_defaults=True)
        given = (f"{g}.{k}" for g in groups for k in changed.get(g, ()) if k in dict(groups[g]))
        return cls(found, valid, method is not None, frozenset(given))

    @property
    def spec(self) -> Spec:
        return self.method.spec

    @property
    def ref(self) -> MethodRef:
        return self.method.ref

    def at(self, node: Node) -> Method:
        return self.method.at(node, self.settings)

    @property
    def may_use_scores(self) -> bool:
        """Whether a model's scores may count among its features. No epsilon could cover them."""
        return not self.settings.privacy.epsilon

    @property
    def unread(self) -> frozenset[str]:
        """The given settings that nothing reads. An audit reads `attack`."""
        if self.spec.reads is None:
            return frozenset()
        always = ("attack.", "defence.") if self.settings.defence.is_on else ("attack.",)
        others = self.given - keys_read(self.spec, self.settings)
        return frozenset(key for key in others if not key.startswith(always))

    def check_settings(self, classes: float = math.inf) -> None:
        """Refuses a setting or a defence that would have no effect, since its user relies on it."""
        if self.unread:
            raise CefiError(f"this method does not read the settings {sorted(self.unread)}")
        if (defence := self.settings.defence).is_on and not self._is_defended(classes):
            raise CefiError(
                f"the defence {defence.name!r} would change none of this method's messages. "
                "Choose another, or end it with the settings {'defence': {}}."
            )

    def _is_defended(self, classes: float) -> bool:
        defence, spec = self.settings.defence, self.spec
        blurs = bool(defence.bits < 32 or defence.clip or defence.noise)
        cuts = defence.hard_labels or (defence.top_k or math.inf) < classes
        groups = (getattr(self.settings, name) for name in spec.reads or ())
        widths = [group.width for group in groups if group.is_embedding]
        narrows = defence.width in widths
        if spec.sends_queries:
            return bool(blurs or cuts or narrows or (defence.width and not widths))
        if not (sent := spec.sends_in_fit):
            return spec.cooperates
        acts = (blurs and defence.covers in ("all", sent)) or (cuts and sent == "answers")
        return narrows or (defence.in_fit and acts)

    def as_fitted(self, about: LayersMetadata) -> "ResolvedMethod":
        """Takes the method and the settings of these layers, wherever the user has given none."""
        given = self.settings.model_dump(include=self.settings.model_fields_set)
        settings = Settings.model_validate(about.settings.model_dump() | given)
        if about.method == self.ref:
            return replace(self, settings=settings)
        if self.is_named or not about.method.is_ours:
            return self
        return replace(self, method=MethodClass.of(about.method), settings=settings)

    def after(self, held: Sequence[LayersMetadata]) -> "ResolvedMethod":
        """Gives the method for a new fit of members that hold these layers, with their protections.

        With no method named, it goes on with theirs, if no query leaves under that.
        """
        resolved = self
        if not self.is_named and held and all(one.method == held[0].method for one in held):
            theirs = self.as_fitted(held[0])
            resolved = self if theirs.spec.sends_queries or not theirs.spec.cooperates else theirs
        for name in set(PROTECTIONS) - self.settings.model_fields_set:
            kept = {group for one in held if (group := getattr(one.settings, name)).is_on}
            if len(kept) > 1:
                raise CefiError(
                    f"the devices' layers were fitted under unlike settings of {name!r}. "
                    "Give those for this fit in its settings."
                )
            if kept:
                settings = resolved.settings.model_dump() | {name: kept.pop().model_dump()}
                resolved = replace(resolved, settings=Settings.model_validate(settings))
        epsilon = resolved.settings.privacy.epsilon
        if epsilon and resolved.spec.cooperates and not resolved.spec.takes_epsilon:
            raise CefiError(f"the layers were fitted under epsilon {epsilon:g}, and {ONLY_PRIVATE}")
        return resolved

    def with_known_queries(self) -> "ResolvedMethod":
        attack = self.settings.attack.model_copy(update={"known_queries": True})
        return replace(self, settings=self.settings.model_copy(update={"attack": attack}))

    def check_fit(self, devices: Mapping[int, Device], shared: Any) -> None:
        """Refuses a fit that these devices cannot make, before anything is sent."""
        if shared is None:
            if self.spec.needs_shared_set:
                raise CefiError(f"this method needs a shared set; only {DEFAULT} can do without")
            if on := [name for name in PROTECTIONS if getattr(self.settings, name).is_on]:
                raise CefiError(
                    f"the settings of {on[0]!r} cannot cover the rows that devices make up in "
                    "place of a shared set. Give unlabelled samples that every device may read."
                )
        elif (count := batches.count(shared)) < 2:
            raise CefiError(f"fitting needs at least 2 shared samples, not {count}")
        for device in devices.values():
            device.check_as_wrapped()
        for position, device in devices.items() if self.spec.cooperates else ():
            try:
                _check_privacy(device, self.settings.privacy)
                if not device.has_model and self.spec.reads_labels in ("no", "not known"):
                    raise CefiError(f"this method needs a model, and it has none. Use {DEFAULT}.")
                if device.has_other_counts and self.spec.sends_in_fit:
                    raise CefiError(
                        "this method counts the classes in its data, and its class_counts differ "
                        "from those. Leave them out, and state a mix through predict's class_mix."
                    )
            except CefiError as error:
                raise CefiError(f"device {device.name or position}: {error}") from error

    def check_answering(self, fitted: LayersMetadata) -> None:
        """Refuses layers that lack a protection which the user has asked for."""
        if lapse := lapsing(self.settings, fitted.settings):
            raise CefiError(
                f"the layers were fitted under {lapse[1]}, and not {lapse[0]}. Fit again."
            )
        is_sent = fitted.method.is_ours and fitted.method.spec.sends_queries
        if is_sent and self.is_named and not self.spec.sends_queries:
            raise CefiError(
                "under this method no query leaves, but the layers were fitted by one that sends "
                "queries. Fit again."
            )


def _check_privacy(device: Device, privacy: PrivacySettings) -> None:
    """Refuses a fit that would break the device's guarantee. A leader may read these errors."""
    if not privacy.epsilon:
        device.store.releases.check(privacy, device.privacy_budget)
    elif not device.data:
        raise CefiError(
            "no epsilon covers a model's scores, and it has no data. Give it data=(inputs, labels)."
        )
    elif not device.has_public_head:
        raise CefiError(
            "its head may have seen its private data, as a pipeline's fitted scaler has, and "
            "then privacy.epsilon guarantees nothing. Make the whole model the tail: "
            "Device(np.asarray, model.predict_proba, model.classes_, outputs='probabilities'). "
            "If the head has never seen those data, say public_head=True."
        )


def lapsing(before: Settings, after: Settings) -> tuple[str, str] | None:
    """Names a protection that `after` does not keep, and what stands in its place."""
    for name in PROTECTIONS:
        if (old := getattr(before, name)).is_on and old != (new := getattr(after, name)):
            return f"the {name} {old.name!r}", f"the {name} {new.name!r}"
    return None
