"""`--add`: a suite that runs only a user's method, on the cells of a suite that has results."""

import os
import sys
from pathlib import Path
from typing import Any

from cefi.bench.plan.plan import load_plan
from cefi.bench.plan.suite import TUNED, Overrides
from cefi.bench.plan.suite_file import SuiteFile, merged
from cefi.bench.report.trial_scores import trial_scores
from cefi.bench.results.reader import load, read_about
from cefi.core.errors import CefiError
from cefi.core.paths import bundled
from cefi.core.registry import IMPORT_PATH
from cefi.core.storage import read_json
from cefi.methods.catalogue import SPECS, Settings

Config = dict[str, Any]


def with_added(config: Config, word: str, out: Path) -> Config:
    """The suite for `--add WORD`, from the one that the rest of the command asks for."""
    name, path = _method(word)
    suite = load_plan({**config, "base_dir": ".", "tune": 0, "rehearse": False}).suite
    experiments = list(suite.only or suite.experiments)
    if name in (*SPECS, *Settings.model_fields, *suite.methods):
        raise CefiError(f"the name {name!r} is taken. Give another, as in --add mine={path}")

    asked = {key: value for key, value in config.items() if key != "suite_file"}
    added = merged(SuiteFile(Path(config["suite_file"])).content, asked)
    added = merged(added, {"suite": f"{suite.suite}-{name}", "methods": {name: path}})
    is_final = not (added.get("tune") or added.get("rehearse"))
    tuned = _tuned(out / "results" / f"{added['suite']}{TUNED}", name, path) if is_final else {}
    added["only"], added["experiments"] = experiments, {}
    for experiment, defined in suite.experiments.items():
        cells = defined.model_dump(mode="json", exclude_unset=True)
        own = {"methods": [name], "variants": {}, "method_settings": {name: tuned} if tuned else {}}
        added["experiments"][experiment] = cells | own
    if is_final:
        added["beside"] = os.path.relpath(_results_of(suite.suite, experiments, out))
    return added


def _method(word: str) -> tuple[str, str]:
    """Its name and its import path. Unless it is given, the name is the class's, in lower case."""
    name, _, path = word.rpartition("=")
    if not IMPORT_PATH.fullmatch(path) or not (name or "unnamed").isidentifier():
        raise CefiError(f"--add takes module:Class, or NAME=module:Class, and not {word!r}")
    return name or path.partition(":")[2].lower(), path


def _results_of(suite: str, experiments: list[str], out: Path) -> Path:
    """The user's own results of the suite if they have these experiments, or the published ones."""
    lacking = set(experiments)
    for folder in (out / "results" / suite, bundled(f"results/{suite}")):
        if (folder / "provenance.json").is_file():
            lacking = set(experiments) - read_about(folder)["titles"].keys()
            if not lacking:
                return folder
    raise CefiError(
        f"the suite {suite} has no results of the experiment {min(lacking)!r} to set a method "
        "beside. Run it without --add first."
    )


def _tuned(folder: Path, name: str, path: str) -> Overrides:
    """The settings of the method's best trial, if `cefi tune` has tried it."""
    if not (folder / "metrics.csv").is_file():
        return {}
    config = read_json(folder / "config.json")
    if config["methods"].get(name) != path:
        raise CefiError(f"{folder} has the trials of another class. Tune again, or delete it.")
    scores = trial_scores(load([folder]).metrics, name)
    if len(scores) < 2:
        raise CefiError(f"{folder} has under two finished trials. Tune again, or delete it.")
    best = max(scores, key=lambda trial: scores[trial].mean())
    print(f"Of the trials in {folder}, the best is {best or f'{name} as it is'}.", file=sys.stderr)
    variants = {k: v for one in config["experiments"].values() for k, v in one["variants"].items()}
    return dict(variants[best]["settings"]) if best else {}
