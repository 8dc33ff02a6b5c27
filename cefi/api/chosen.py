"""What a user's `method` and `settings` arguments stand for."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from operator import attrgetter
from typing import Any, Self

from cefi.api import batches
from cefi.api.device import Device
from cefi.api.layers import About
from cefi.core.errors import CefiError
from cefi.core.imports import resolve
from cefi.core.recipes import AUTO, METHODS, MOMENTS, OUR_CLASSES, Choice, Recipe, choose, keys_read
from cefi.core.settings import Settings
from cefi.core.validation import LocatedError, validate
from cefi.methods.additive import Additive
from cefi.methods.assemble import class_of, options_of
from cefi.methods.ensemble import Ensemble
from cefi.methods.idealised import Idealised
from cefi.protocol.method import AnswersAlone, Method

MethodArgument = str | Mapping[str, Any] | type[Method]
PROTECTIONS = ("privacy", "defence")
ONLY_PRIVATE = f"only {AUTO} and {MOMENTS} are differentially private"


@dataclass(frozen=True)
class Chosen:
    """`is_named` is False where the user has left the method to us, and `given` are the
    settings that the user has changed, as `group.key`."""

    kind: type[Method]
    choice: Choice
    settings: Settings
    is_named: bool = True
    given: frozenset[str] = frozenset()

    def __post_init__(self) -> None:
        if issubclass(self.kind, Idealised):
            raise CefiError("`unify` and `exclude_ood` are idealised, and for the benchmark only")
        if self.settings.auto.adapt:
            raise CefiError("auto.adapt is for the benchmark only; here, call adapt")

    @classmethod
    def of(cls, method: MethodArgument | None, settings: Mapping[str, Any]) -> Self:
        is_named, method = method is not None, AUTO if method is None else method
        try:
            if isinstance(method, type):
                choice = Choice(f"{method.__module__}:{method.__qualname__}")
                kind = class_of(method, choice.code)
            else:
                choice = choose(method if isinstance(method, str) else validate(Recipe, method))
                kind = class_of(resolve(choice.code), choice.code)
            if not isinstance(method, Mapping) and method not in METHODS:
                fields = kind.Options.model_fields
                own = {
                    k: v
                    for k, v in settings.items()
                    if k in fields or k not in Settings.model_fields
                }
                choice = Choice(choice.code, options_of(kind, own).model_dump(mode="json"))
                settings = {key: value for key, value in settings.items() if key not in own}
            checked = validate(Settings, settings)
        except LocatedError as error:
            raise CefiError(f"{'.'.join(map(str, error.place)) or 'method'}: {error}") from error
        if checked.privacy.epsilon and not issubclass(kind, Additive):
            raise CefiError(f"privacy.epsilon: {ONLY_PRIVATE}")
        changed = checked.model_dump(exclude_defaults=True)
        given = (
            f"{g}.{key}" for g in settings for key in changed.get(g, ()) if key in dict(settings[g])
        )
        return cls(kind, choice, checked, is_named, frozenset(given))

    @property
    def may_use_scores(self) -> bool:
        """As features. They owe much to private data, so no epsilon could cover them."""
        return not self.settings.privacy.epsilon

    @property
    def unread(self) -> frozenset[str]:
        """A user's class may read any setting. An audit reads `attack`."""
        if self.choice.code not in OUR_CLASSES:
            return frozenset()
        read = keys_read(self.choice) | {"privacy.epsilon"}
        read |= {"privacy.delta"} if self.settings.privacy.epsilon else set()
        is_on = self.settings.defence.is_on
        always = ("attack.", "defence.") if is_on else ("attack.",)
        return frozenset(key for key in self.given - read if not key.startswith(always))

    def check_settings(self, classes: float = math.inf) -> None:
        """Whoever sets one relies on it, so none may be without effect."""
        if self.unread:
            raise CefiError(f"this method does not read the settings {sorted(self.unread)}")
        if (defence := self.settings.defence).is_on and not self._is_defended(classes):
            raise CefiError(
                f"the defence {defence.name!r} would change none of this method's messages. "
                "Choose another, or end it with the settings {'defence': {}}."
            )

    def _is_defended(self, classes: float) -> bool:
        defence, kind = self.settings.defence, self.kind
        blurs = bool(defence.bits < 32 or defence.clip or defence.noise)
        cuts = defence.hard_labels or (defence.top_k or math.inf) < classes
        widths = [key for key in ("ce.width", "gcca.width") if key in keys_read(self.choice)]
        narrows = any(attrgetter(key)(self.settings) == defence.width for key in widths)
        if issubclass(kind, Ensemble):
            return bool(blurs or cuts or narrows or (defence.width and not widths))
        if not (sent := kind.sends_in_fit):
            return kind.cooperates
        acts = (blurs and defence.covers in ("all", sent)) or (cuts and sent == "answers")
        return narrows or (defence.in_fit and acts)

    def as_fitted(self, about: About) -> "Chosen":
        """By the method of these layers, unless the user has named another, and by their settings,
        but for the groups that the user has given."""
        given = self.settings.model_dump(include=self.settings.model_fields_set)
        settings = Settings.model_validate(about.settings.model_dump() | given)
        if about.method == self.choice:
            return replace(self, settings=settings)
        if self.is_named or about.method.code not in OUR_CLASSES:
            return self
        return replace(
            self, kind=resolve(about.method.code), choice=about.method, settings=settings
        )

    def after(self, held: Sequence[About]) -> "Chosen":
        """For a new fit of members that hold these layers. It takes none of their protections away.

        With no method named, it goes on with theirs, if no query leaves under that.
        """
        chosen = self
        if not self.is_named and held and all(one.method == held[0].method for one in held):
            theirs = self.as_fitted(held[0])
            chosen = theirs if issubclass(theirs.kind, AnswersAlone) else self
        for name in set(PROTECTIONS) - self.settings.model_fields_set:
            kept = {group for one in held if (group := getattr(one.settings, name)).is_on}
            if len(kept) > 1:
                raise CefiError(
                    f"the devices' layers were fitted under unlike settings of {name!r}. "
                    "Give those for this fit in its settings."
                )
            if kept:
                settings = chosen.settings.model_dump() | {name: kept.pop().model_dump()}
                chosen = replace(chosen, settings=Settings.model_validate(settings))
        epsilon = chosen.settings.privacy.epsilon
        if epsilon and chosen.kind.cooperates and not issubclass(chosen.kind, Additive):
            raise CefiError(f"the layers were fitted under epsilon {epsilon:g}, and {ONLY_PRIVATE}")
        return chosen

    def with_known_queries(self) -> "Chosen":
        attack = self.settings.attack.model_copy(update={"known_queries": True})
        return replace(self, settings=self.settings.model_copy(update={"attack": attack}))

    def check_fit(self, devices: Mapping[int, Device], shared: Any) -> None:
        """Before anything is sent."""
        if shared is None:
            if not self.kind.makes_up_shared_set:
                raise CefiError(f"this method needs a shared set; only {AUTO} can do without")
            if on := [name for name in PROTECTIONS if getattr(self.settings, name).is_on]:
                raise CefiError(
                    f"the settings of {on[0]!r} cannot cover the rows that devices make up in "
                    "place of a shared set. Give unlabelled samples that every device may read."
                )
        elif (count := batches.count(shared)) < 2:
            raise CefiError(f"fitting needs at least 2 shared samples, not {count}")
        for position, device in devices.items() if self.kind.cooperates else ():
            try:
                device.check_privacy(self.settings.privacy)
                if device.has_other_counts and self.kind.sends_in_fit:
                    raise CefiError(
                        "this method counts the classes in its data, and its class_counts differ "
                        "from those. Leave them out, and state a mix through predict's class_mix."
                    )
            except CefiError as error:
                raise CefiError(f"device {device.name or position}: {error}") from error

    def check_answering(self, fitted: About) -> None:
        """Layers answer as they were fitted, and no protection that is asked for may lapse."""
        if lapse := lapsing(self.settings, fitted.settings):
            raise CefiError(
                f"the layers were fitted under {lapse[1]}, and not {lapse[0]}. Fit again."
            )
        code = fitted.method.code
        sends_queries = code in OUR_CLASSES and issubclass(resolve(code), Ensemble)
        if sends_queries and self.is_named and issubclass(self.kind, AnswersAlone):
            raise CefiError(
                "under this method no query leaves, but the layers were fitted by one that sends "
                "queries. Fit again."
            )


def lapsing(before: Settings, after: Settings) -> tuple[str, str] | None:
    """A protection that `after` does not keep, and what stands in its place."""
    for name in PROTECTIONS:
        if (old := getattr(before, name)).is_on and old != (new := getattr(after, name)):
            return f"the {name} {old.name!r}", f"the {name} {new.name!r}"
    return None
