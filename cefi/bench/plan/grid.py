"""Expanding a suite's experiments into cells: one point of a grid each."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import product
from math import prod
from typing import Any, get_origin

from cefi.bench.plan.analyses import ANALYSES
from cefi.bench.plan.names import Names
from cefi.bench.plan.own_methods import own_method
from cefi.bench.plan.paper_items import ITEMS
from cefi.bench.plan.suite import Experiment, Overrides, Suite
from cefi.bench.plan.suite_file import merged
from cefi.core import registry
from cefi.core.attacks import paths_of
from cefi.core.errors import CefiError, unknown
from cefi.core.method_spec import Spec
from cefi.core.settings import FROZEN_DEFAULTS, DefenceSettings
from cefi.core.validation import LocatedError, Place, at, validate
from cefi.data import catalogue
from cefi.methods.catalogue import SPECS, MethodRef, Settings
from cefi.methods.recipe import Recipe

MAX_CELLS, MAX_STRENGTHS = 20_000, 100


@dataclass(frozen=True)
class Entry:
    """One method, or one ablation of it, within a cell. `method` is its name in the suite."""

    method: str
    ablation: str
    ref: MethodRef
    spec: Spec
    settings: Settings

    @property
    def recipe(self) -> Recipe | None:
        return self.spec.preset if isinstance(self.spec.preset, Recipe) else None

    def with_parts(self, recipe: Recipe) -> "Entry":
        return replace(self, ref=MethodRef.of(recipe), spec=recipe.spec())


@dataclass(frozen=True)
class Cell:
    experiment: str
    dataset: str
    shared_set: str
    encoders: str
    partition: str
    devices: int
    seed: int
    sweep: str
    evaluate_on: str
    members: tuple[str, ...]
    frozen: bool
    settings: Settings
    entries: tuple[Entry, ...]
    modality: str | None  # where it is known without reading the data

    def key(self) -> dict[str, Any]:
        names = ("experiment", "dataset", "shared_set", "encoders", "partition", "devices", "seed")
        return {name: getattr(self, name) for name in (*names, "sweep", "evaluate_on")}

    def member(self, device: int) -> str:
        return self.members[device % len(self.members)]


def paper_settings(frozen: bool, *overrides: Mapping[str, Any]) -> Settings:
    values: dict[str, Any] = FROZEN_DEFAULTS if frozen else {}
    for override in overrides:
        values = merged(values, override)
    return Settings.model_validate({k: v for k, v in values.items() if k in Settings.model_fields})


def cells(suite: Suite) -> list[Cell]:
    names = Names(suite)
    _check_definitions(suite)
    common = _axes(suite.settings, names, ("settings",))
    found: list[Cell] = []
    for name, experiment in suite.experiments.items():
        if not suite.only or name in suite.only:
            with at("experiments", name):
                found += _expand(name, experiment, common, names, MAX_CELLS - len(found))
    return found


def _check_definitions(suite: Suite) -> None:
    known = [*suite.experiments, *(item.slug for item in ITEMS)]
    for index, name in enumerate(suite.only or ()):
        with at("only", index):
            if name not in suite.experiments:
                raise CefiError(unknown("experiment, table or figure", name, known))
    # A familiar name in a table must mean what the reader expects.
    taken: dict[str, Collection[str]] = {
        "methods": SPECS,
        "datasets": [*catalogue.DATASETS, catalogue.MADE_UP],
        "encoders": [*registry.ENCODERS, *registry.SETUPS],
    }
    taken |= {"setups": registry.SETUPS, "partitions": catalogue.PARTITIONS}
    for kind, ours in taken.items():
        for name in getattr(suite, kind):
            with at(kind, name):
                if name in ours:
                    raise CefiError(f"{name!r} is a built-in name; choose another")
    for name, method in suite.methods.items():
        with at("methods", name):
            if isinstance(method, str) and name in Settings.model_fields:
                raise CefiError(f"{name!r} names a group of settings; choose another name")
    for name, spec in suite.encoders.items():
        with at("encoders", name, "library"):
            registry.code("library", spec.library, registry.LIBRARIES)
            if spec.library in registry.HUB_LIBRARIES and not (spec.model or spec.path):
                raise CefiError("give the encoder a `model` or a `path`")


def _axes(overrides: Overrides, names: Names, place: Place) -> dict[tuple[str, str], list[Any]]:
    """The values of each setting: one, or several for an axis."""
    axes = {}
    for group, values in overrides.items():
        if not names.own_class(group):
            validate(Settings, {group: {}}, *place)
        for key, value in values.items():
            if names.own_class(group):
                axis = value if isinstance(value, list) and value else [value]
            else:
                axis = _axis(group, key, value, place)
            with at(*place, group, key):
                if any(item in axis[:index] for index, item in enumerate(axis)):
                    raise CefiError("a value is listed twice")
            axes[group, key] = axis
    return axes


def _axis(group: str, key: str, value: Any, place: Place) -> list[Any]:
    fields = type(getattr(Settings(), group)).model_fields
    takes_list = key in fields and get_origin(fields[key].annotation) is tuple
    is_axis = isinstance(value, list) and value and isinstance(value[0], list) == takes_list
    return [
        getattr(getattr(validate(Settings, {group: {key: item}}, *place), group), key)
        for item in (value if is_axis else [value])
    ]


def _expand(
    name: str,
    experiment: Experiment,
    common: dict[tuple[str, str], list[Any]],
    names: Names,
    room: int,
) -> Iterator[Cell]:
    place = ("experiments", name)
    axes = {**common, **_axes(experiment.settings, names, (*place, "settings"))}
    shared_sets = experiment.shared_set or ("",)
    grid = (experiment.dataset, shared_sets, experiment.encoders, experiment.partition)
    if prod(map(len, [*grid, experiment.devices, experiment.seed, *axes.values()])) > room:
        raise CefiError(f"the suite has more than {MAX_CELLS} cells; split it")
    _check_names(experiment, names, place)

    for dataset, shared_set, encoders, partition in product(*grid):
        with at(*place, "encoders", experiment.encoders.index(encoders)):
            members = names.setup(encoders, dataset)
        frozen, published = names.encoder(members[0]) is not None, names.published(dataset)
        for devices, values in product(experiment.devices, product(*axes.values())):
            with at(*place, "partition", experiment.partition.index(partition)):
                names.partition(partition, dataset, devices)
            overrides: Overrides = {}
            swept = []
            for (group, key), value in zip(axes, values, strict=True):
                overrides.setdefault(group, {})[key] = value
                if len(axes[group, key]) > 1:
                    swept.append(f"{group}.{key}={value}")
            entries = tuple(_entries(experiment, names, frozen, overrides, place))
            for seed in experiment.seed:
                yield Cell(
                    name,
                    dataset,
                    shared_set or dataset,
                    encoders,
                    partition,
                    devices,
                    seed,
                    "; ".join(swept),
                    experiment.evaluate_on or names.suite.evaluate_on,
                    members,
                    frozen,
                    names.brief(paper_settings(frozen, overrides)),
                    entries,
                    published.modality if published else None,
                )


def _check_names(experiment: Experiment, names: Names, place: Place) -> None:
    for key in ("dataset", "shared_set"):
        for index, dataset in enumerate(getattr(experiment, key) or ()):
            with at(*place, key, index):
                if (key, dataset) != ("shared_set", catalogue.MADE_UP):
                    names.dataset(dataset)
    for index, rule in enumerate(experiment.rules):
        with at(*place, "rules", index):
            registry.code("rule", rule, registry.RULES)
    for index, analysis in enumerate(experiment.analyses):
        with at(*place, "analyses", index):
            if analysis not in ANALYSES:
                raise CefiError(unknown("analysis", analysis, ANALYSES))
    for goal, attacks in experiment.attacks.items():
        with at(*place, "attacks", goal):
            paths_of(goal, attacks)
    with at(*place, "edge_encoder"):
        if experiment.edge_encoder and not names.encoder(experiment.edge_encoder):
            known = [*registry.ENCODERS, *names.suite.encoders]
            raise CefiError(unknown("frozen encoder", experiment.edge_encoder, known))


def _entries(
    experiment: Experiment, names: Names, frozen: bool, overrides: Overrides, place: Place
) -> Iterator[Entry]:
    own_settings = experiment.method_settings
    for method, own in own_settings.items():
        _check_changes(own, names, (*place, "method_settings", method))
        with at(*place, "method_settings", method):
            names.method(method)

    def entry(method: str, ablation: str, changes: Overrides, where: Place) -> Entry:
        found, changes = names.method(method), merged(own_settings.get(method, {}), changes)
        settings = names.brief(paper_settings(frozen, overrides, changes))
        if isinstance(found, Recipe):
            ref, spec = MethodRef.of(found), found.spec()
        elif found in SPECS:
            spec = SPECS[found]
            ref = MethodRef(found, spec.preset.model_dump() if spec.preset else {})
        else:
            options = {**overrides.get(method, {}), **changes.get(method, {})}
            ref, spec = own_method(names, found, options, (*where, "settings", method))
        if spec.is_additive:
            settings.defence.check_for_sums()
        return Entry(method, ablation, ref, spec, settings)

    for index, method in enumerate(experiment.methods):
        with at(*place, "methods", index):
            yield entry(method, "", {}, place)
    for index, defence in _defences(experiment, place):
        for method in experiment.methods:
            with at(*place, "defences", index):
                name = DefenceSettings(**defence).name
                if (found := entry(method, name, {"defence": defence}, place)).spec.cooperates:
                    yield found
    for ablation, variant in experiment.variants.items():
        inner = (*place, "variants", ablation)
        _check_changes(variant.settings, names, (*inner, "settings"))
        with at(*inner, "method"):
            found = entry(variant.method, ablation, variant.settings, inner)
            if variant.parts and not found.recipe:
                raise CefiError(f"{variant.method!r} has no parts to replace")
        if found.recipe and variant.parts:
            parts = {**found.recipe.model_dump(), **variant.parts}
            found = found.with_parts(validate(Recipe, parts, *inner, "parts"))
        yield found


def _check_changes(changes: Overrides, names: Names, place: Place) -> None:
    validate(Settings, {k: own for k, own in changes.items() if not names.own_class(k)}, *place)
    with at(*place):
        if fixed := {"data", "split", "partition"} & set(changes):
            raise CefiError(f"a cell's methods share its samples; sweep {min(fixed)!r} instead")


def _defences(experiment: Experiment, place: Place) -> Iterator[tuple[int, dict[str, Any]]]:
    """Each strength of each defence, with that defence's place in the list."""
    taken = {"none", *experiment.variants}
    for index, defence in enumerate(experiment.defences):
        with at(*place, "defences", index):
            try:
                axes = [_axis("defence", key, value, ()) for key, value in defence.items()]
            except LocatedError as error:
                raise CefiError(f"{error.place[-1]}: {error}") from error
            if prod(map(len, axes)) > MAX_STRENGTHS:
                raise CefiError(f"a defence may have at most {MAX_STRENGTHS} strengths")
            for values in product(*axes):
                settings = dict(zip(defence, values, strict=True))
                if (name := DefenceSettings(**settings).name) in taken:
                    raise CefiError(f"{settings} is no defence, or is listed twice")
                taken.add(name)
                yield index, settings
