"""The `config.json` of a merged folder: each experiment as its shards ran it."""

from collections.abc import Sequence
from typing import Any

from cefi.bench.results.definitions import KINDS, Definitions

Config = dict[str, Any]
# A folder's definitions, and those of its experiments that count.
Part = tuple[Definitions, Sequence[str]]


def joined_config(parts: Sequence[Part]) -> Config:
    """The last folder's suite, under the first one's name, with every folder's experiments."""
    config = {**parts[-1][0].config, "suite": parts[0][0].config["suite"], **_named(parts)}
    names = dict.fromkeys(name for _, experiments in parts for name in experiments)
    ran = {name: [one for one, experiments in parts if name in experiments] for name in names}
    joined = {name: _experiment(name, ran[name], config["evaluate_on"]) for name in names}
    config["experiments"] = config["experiments"] | joined
    config["only"] = [name for name in config["experiments"] if name in names]
    config["suite_settings"], config["resolved_settings"] = {}, {}
    for name in config["only"]:
        inherited = _settings(name, ran[name], [one.suite_settings(name) for one in ran[name]])
        if inherited != config["settings"]:
            config["suite_settings"][name] = inherited
        resolved = [one.config["resolved_settings"][name] for one in ran[name]]
        config["resolved_settings"][name] = _settings(name, ran[name], resolved)
    return config


def _named(parts: Sequence[Part]) -> Config:
    """The data sets, methods and so on. One that was run goes before one only written down."""
    found = {key: {k: v for one, _ in parts for k, v in one.config[key].items()} for key in KINDS}
    for one, experiments in parts:
        for key, name in sorted(one.names(experiments)):
            if name in one.config[key]:
                found[key][name] = one.config[key][name]
            else:
                found[key].pop(name, None)
    return found


def _experiment(name: str, ran: list[Definitions], usual_split: str) -> Config:
    """The last run's definition, with the seeds and the methods of all."""
    runs = [one.config["experiments"][name] for one in ran]
    joined = dict(runs[-1])
    for key in ("seed", "methods"):
        joined[key] = list(dict.fromkeys(item for run in runs for item in run[key]))
    for key in ("variants", "method_settings"):
        joined[key] = {k: v for run in runs for k, v in run.get(key, {}).items()}
    joined["settings"] = _settings(name, ran, [run["settings"] for run in runs])
    if (split := ran[-1].evaluate_on(name)) != usual_split:
        joined["evaluate_on"] = split
    return joined


def _settings(experiment: str, ran: list[Definitions], settings: list[Config]) -> Config:
    """Each group of settings as the last run that read it had it."""
    joined = {}
    for group in dict.fromkeys(group for own in settings for group in own):
        readers = [
            own for one, own in zip(ran, settings, strict=True) if one.reads(experiment, group)
        ]
        if group in (last := (readers or settings)[-1]):
            joined[group] = last[group]
    return joined
