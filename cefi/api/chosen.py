"""What a user's `method` and `settings` arguments stand for."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

from cefi.core.errors import CefiError
from cefi.core.imports import resolve
from cefi.core.recipes import METHODS, MOMENTS, OUR_CLASSES, Choice, Recipe, choose
from cefi.core.settings import Settings
from cefi.core.validation import LocatedError, validate
from cefi.methods.assemble import class_of, options_of
from cefi.methods.idealised import Idealised
from cefi.protocol.method import Method

MethodArgument = str | Mapping[str, Any] | type[Method]


@dataclass(frozen=True)
class Chosen:
    kind: type[Method]
    choice: Choice
    settings: Settings

    @classmethod
    def of(cls, method: MethodArgument, settings: Mapping[str, Any]) -> Self:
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
        if issubclass(kind, Idealised):
            raise CefiError("`unify` and `exclude_ood` are idealised, and for the benchmark only")
        if checked.privacy.epsilon and choice != choose(MOMENTS):
            raise CefiError(f"privacy.epsilon: only {MOMENTS} is differentially private")
        return cls(kind, choice, checked)

    def as_fitted(self, choice: Choice, settings: Settings, is_named: bool) -> "Chosen":
        """What loaded layers answer by, unless the user has named another method."""
        if choice == self.choice:
            return replace(self, settings=settings)
        if is_named or choice.code not in OUR_CLASSES:
            return self
        return Chosen(resolve(choice.code), choice, settings)

    def with_known_queries(self) -> "Chosen":
        attack = self.settings.attack.model_copy(update={"known_queries": True})
        return replace(self, settings=self.settings.model_copy(update={"attack": attack}))

    def check_defence(self, fitted: Settings) -> None:
        """Layers answer under their fit's defence, and one that is asked for must not lapse."""
        if self.settings.defence.is_on and self.settings.defence != fitted.defence:
            raise CefiError(
                f"the layers were fitted under the defence {fitted.defence.name!r}, and not "
                f"{self.settings.defence.name!r}. Fit again."
            )
