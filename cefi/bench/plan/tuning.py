"""A suite that tunes its methods: the same number of trials for each, scored on dev splits."""

from collections.abc import Iterator
from typing import Any

from cefi.bench.plan.names import Names
from cefi.bench.plan.own_methods import options_of, search_of
from cefi.bench.plan.suite import Experiment, Overrides, Suite, Variant
from cefi.bench.plan.suite_file import merged
from cefi.core.errors import CefiError
from cefi.methods.catalogue import SPECS, Settings

SEED = 0  # of the search, so that every experiment tries the same settings


def tuned(suite: Suite) -> Suite:
    """The suite with a variant for each trial, which is then cached and stored as any result is."""
    if not suite.tune:
        return suite
    experiments = {
        name: _with_trials(experiment, Names(suite))
        for name, experiment in suite.experiments.items()
        if not suite.only or name in suite.only
    }
    if not any(experiment.variants for experiment in experiments.values()):
        raise CefiError("none of these methods has a `search` in its spec, so none can be tuned")
    # What is stored is then a plain suite, which needs no search library to plan.
    changes = {"experiments": suite.experiments | experiments, "evaluate_on": "dev", "tune": 0}
    return suite.model_copy(update=changes)


def _with_trials(experiment: Experiment, names: Names) -> Experiment:
    variants = {
        name: variant for method in experiment.methods for name, variant in _trials(method, names)
    }
    methods = "solo", *dict.fromkeys(variant.method for variant in variants.values())
    plain: dict[str, Any] = {"analyses": (), "attacks": {}, "defences": (), "evaluate_on": "dev"}
    return experiment.model_copy(update=plain | {"methods": methods, "variants": variants})


def fewer_trials(suite: Suite) -> list[str]:
    """A sentence for each method of a tuning suite that cannot have all the trials asked for."""
    if not suite.tune:
        return []
    names, counts = Names(suite), {}
    for name in suite.only or suite.experiments:
        for method in suite.experiments[name].methods:
            if method not in SPECS or SPECS[method].family != "reference":
                counts[method] = 1 + len(list(_trials(method, names)))
    counts.pop("solo", None)
    return [
        f"{method} has only {count} of the {suite.tune} trials, since its `search` has no more."
        if count > 1
        else f"{method} is not tuned, since its spec has no `search`."
        for method, count in counts.items()
        if count < suite.tune
    ]


def _trials(method: str, names: Names) -> Iterator[tuple[str, Variant]]:
    """A method's trials but the first, which is the method as it is."""
    from sklearn.model_selection import ParameterGrid, ParameterSampler

    path = names.own_class(method)
    space = search_of(names, path) if path else SPECS[method].search if method in SPECS else {}
    if not space:
        return
    space = {key if "." in key else f"{method}.{key}": list(v) for key, v in space.items()}
    defaults = Settings().model_dump() | ({method: options_of(names, path)} if path else {})
    as_it_is = merged(defaults, names.suite.settings)
    usual = {f"{group}.{k}": v for group, own in as_it_is.items() for k, v in own.items()}
    count = min(names.suite.tune, len(ParameterGrid(space)))
    drawn = ParameterSampler(space, count, random_state=SEED)
    for point in [p for p in drawn if not p.items() <= usual.items()][: names.suite.tune - 1]:
        settings: Overrides = {}
        for key, value in sorted(point.items()):
            group, _, setting = key.rpartition(".")
            settings.setdefault(group, {})[setting] = value
        values = ", ".join(f"{key}={value}" for key, value in sorted(point.items()))
        yield f"{method} with {values}", Variant(method=method, settings=settings)
