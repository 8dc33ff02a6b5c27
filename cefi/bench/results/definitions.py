"""What a results folder's names and settings stood for, so that unlike runs are never mixed."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel, TypeAdapter, ValidationError

from cefi.bench.plan.suite import Suite
from cefi.bench.plan.suite_file import merged
from cefi.core import registry
from cefi.methods.catalogue import SPECS, Settings

KINDS = {
    "datasets": "data set",
    "encoders": "encoder",
    "setups": "set-up",
    "partitions": "partition",
    "methods": "method",
}
OF_METHODS = {group for spec in SPECS.values() for group in spec.options}
_SCHEMAS: dict[str, TypeAdapter[Any]] = {
    key: TypeAdapter(Suite.model_fields[key].rebuild_annotation())
    for key in (*KINDS, "experiments")
}


@dataclass(frozen=True)
class Definitions:
    """A folder's `config.json`, and its `provenance.json`."""

    config: Mapping[str, Any]
    about: Mapping[str, Any]

    @property
    def contents(self) -> Mapping[str, Mapping[str, Mapping[str, str]]]:
        return dict(self.about.get("contents", {}))

    def of(self, key: str, name: str) -> Any:
        """A name's definition less its defaults, of which a later release has more; or None."""
        if (value := self.config[key].get(name)) is None:
            return None
        try:
            parsed = _SCHEMAS[key].validate_python({name: value})[name]
        except ValidationError:  # written by a later release
            return value
        if not isinstance(parsed, BaseModel):
            return parsed
        value = parsed.model_dump(mode="json", exclude_defaults=True)
        return {**value, "path": "anywhere"} if "path" in value else value

    def suite_settings(self, experiment: str) -> dict[str, Any]:
        """The suite's settings. A merged folder has them by experiment, as shards may differ."""
        own: dict[str, Any] = self.config.get("suite_settings", {})
        return dict(own.get(experiment, self.config["settings"]))

    def evaluate_on(self, experiment: str) -> str:
        return str(
            self.config["experiments"][experiment]["evaluate_on"] or self.config["evaluate_on"]
        )

    def grid(self, experiment: str) -> dict[str, Any]:
        """The experiment's cells, but for their seeds. More seeds or methods may be run later."""
        apart = dict.fromkeys(
            ("seed", "title", "settings", "methods", "variants", "method_settings")
        )
        return {
            **self.of("experiments", experiment),
            **apart,
            "evaluate_on": self.evaluate_on(experiment),
        }

    def overrides(self, experiment: str) -> dict[tuple[str, str], Any]:
        own = self.config["experiments"][experiment]["settings"]
        return _flat(merged(self.suite_settings(experiment), own))

    def resolved(self, experiment: str) -> dict[tuple[str, str], Any]:
        return _flat(self.config["resolved_settings"][experiment])

    def methods(self, experiment: str) -> list[str]:
        own = self.config["experiments"][experiment]
        return [*own["methods"], *(variant["method"] for variant in own["variants"].values())]

    def reads(self, experiment: str, group: str) -> bool:
        """Whether a group of settings can move any of the experiment's rows."""
        own, methods = self.config["experiments"][experiment], self.methods(experiment)
        if group == "attack":
            return bool(own.get("attacks") or "reconstruction" in own["analyses"])
        if group not in Settings.model_fields:  # the options of a user's method
            return group in methods
        if group not in OF_METHODS or any(variant["parts"] for variant in own["variants"].values()):
            return True
        return any(group in self._groups_of(method) for method in methods)

    def _groups_of(self, method: str) -> Collection[str]:
        """The groups that a method reads. A user's may read any, unless its jobs saw which."""
        if method in SPECS:
            return SPECS[method].reads or ()
        return set(self.about.get("methods", {}).get(method, {}).get("reads", OF_METHODS))

    def names(self, experiments: Collection[str]) -> set[tuple[str, str]]:
        """Each kind and name that the experiments use."""
        return {used for experiment in experiments for used in self._names(experiment)}

    def _names(self, experiment: str) -> Iterator[tuple[str, str]]:
        own = self.config["experiments"][experiment]
        yield from (("datasets", name) for name in [*own["dataset"], *(own["shared_set"] or ())])
        yield from (("partitions", name) for name in own["partition"])
        yield from (("methods", name) for name in self.methods(experiment))
        setups = {**registry.SETUPS, **self.config["setups"]}
        fed_et = self.config["resolved_settings"][experiment].get("fed_et", {})
        federated = [fed_et.get("server"), *fed_et.get("clients", ())]
        for setup in filter(None, [*own["encoders"], own["edge_encoder"], *federated]):
            yield "setups", setup
            yield from (("encoders", member) for member in setups.get(setup, [setup]))


def _flat(settings: Mapping[str, Mapping[str, Any]]) -> dict[tuple[str, str], Any]:
    return {(group, key): value for group, own in settings.items() for key, value in own.items()}


def name_differences(
    first: Definitions, second: Definitions, names: Collection[tuple[str, str]]
) -> Iterator[str]:
    """The names that differ in meaning, each as the end of a sentence about the two folders."""
    for key, name in sorted(names):
        if first.of(key, name) != second.of(key, name):
            yield f"define the {KINDS[key]} {name!r} differently"
        ours, theirs = (side.contents.get(key, {}).get(name, {}) for side in (first, second))
        if any(ours[part] != theirs[part] for part in ours.keys() & theirs.keys()):
            yield f"were run on different contents of the {KINDS[key]} {name!r}"


def setting_differences(first: Definitions, second: Definitions, experiment: str) -> Iterator[str]:
    """What would make two rows of the experiment unlike, though only seeds or methods differ."""
    ours, theirs = first.resolved(experiment), second.resolved(experiment)
    differing = {key for key in ours.keys() & theirs.keys() if ours[key] != theirs[key]}
    differing |= _only_overridden(first, second, experiment)
    differing |= _only_overridden(second, first, experiment)
    causes = [
        f"{group}.{key}"
        for group, key in sorted(differing)
        if first.reads(experiment, group) and second.reads(experiment, group)
    ]
    one, other = first.of("experiments", experiment), second.of("experiments", experiment)
    variants = one.get("variants", {}).keys() & other.get("variants", {}).keys()
    causes += [v for v in sorted(variants) if one["variants"][v] != other["variants"][v]]
    for method in sorted({*first.methods(experiment)} & {*second.methods(experiment)}):
        if _settings_of(method, one) != _settings_of(method, other):
            causes.append(f"method_settings.{method}")
    one, other = first.grid(experiment), second.grid(experiment)
    causes += [key for key in ("edge_encoder", "evaluate_on") if one.get(key) != other.get(key)]
    for cause in causes:
        yield f"define the experiment {experiment!r} differently, in {cause}"


def _settings_of(method: str, experiment: Mapping[str, Any]) -> Any:
    return experiment.get("method_settings", {}).get(method, {})


def _only_overridden(one: Definitions, other: Definitions, experiment: str) -> set[tuple[str, str]]:
    """The keys that `one` sets, and that have another value in `other`.

    `resolved` may miss these: it has only an experiment's last cell, and its own release's keys.
    """
    theirs, usual = (
        other.overrides(experiment),
        {**_flat(Settings().model_dump(mode="json")), **other.resolved(experiment)},
    )
    return {
        key
        for key, value in one.overrides(experiment).items()
        if value != theirs.get(key, usual.get(key))
    }
