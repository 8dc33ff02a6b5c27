"""A suite that tunes its methods: the same number of trials for each, scored on dev splits."""

from collections.abc import Iterator
from typing import Any

from cefi.bench.plan.names import Names
from cefi.bench.plan.own_methods import search_of
from cefi.bench.plan.suite import Experiment, Overrides, Suite, Variant
from cefi.core.errors import CefiError
from cefi.methods.catalogue import SPECS, Settings

SEED = 0  # of the search, so that every experiment tries the same settings


def tuned(suite: Suite) -> Suite:
    """Each trial is a variant, so it is cached, resumed and stored as any other result is."""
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


def _trials(method: str, names: Names) -> Iterator[tuple[str, Variant]]:
    """All but the first, which is the method as it is."""
    from sklearn.model_selection import ParameterGrid, ParameterSampler

    path = names.own_class(method)
    space = search_of(names, path) if path else SPECS[method].search if method in SPECS else {}
    if not space:
        return
    space = {key if "." in key else f"{method}.{key}": list(v) for key, v in space.items()}
    usual = {f"{g}.{k}": v for g, own in Settings().model_dump().items() for k, v in own.items()}
    count = min(names.suite.tune, len(ParameterGrid(space)))
    drawn = ParameterSampler(space, count, random_state=SEED)
    for point in [p for p in drawn if not p.items() <= usual.items()][: names.suite.tune - 1]:
        settings: Overrides = {}
        for key, value in sorted(point.items()):
            group, _, setting = key.rpartition(".")
            settings.setdefault(group, {})[setting] = value
        values = ", ".join(f"{key}={value}" for key, value in sorted(point.items()))
        yield f"{method} with {values}", Variant(method=method, settings=settings)
