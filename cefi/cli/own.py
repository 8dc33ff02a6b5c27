"""The suite that `--data` stands for."""

import argparse
import hashlib
import json
from pathlib import Path
from typing import Any

from cefi.bench.plan.job import slug
from cefi.bench.plan.plan import Plan
from cefi.bench.plan.suite import Suite
from cefi.cli import GRID_FLAGS, READER_FLAGS
from cefi.cli.summary import Summary, summarise
from cefi.core.errors import CefiError
from cefi.core.validation import LocatedError, validate
from cefi.data import catalogue
from cefi.data.dataset import Dataset
from cefi.data.own import read_own
from cefi.methods.catalogue import DEFAULT, SUITES_DEFAULTS

BEST_RIVAL = "analytic"  # on all the rows of real sites, in results/comparison
SITES_SEEDS = 3  # one seed gives no interval, and so no advice


def own_suite(args: argparse.Namespace) -> tuple[dict[str, Any], Summary]:
    """Makes the suite for `--data`, and a summary of what it would learn from."""
    path = Path(args.data).expanduser()
    if not args.data or not path.exists():
        raise CefiError(f"--data: {args.data!r} does not exist")
    path = path.resolve()
    if args.seeds is not None and not 1 <= args.seeds <= 1000:
        raise CefiError("--seeds must be from 1 to 1000")
    name = _name(path, (args.out or Path()) / "results")
    options = {flag: value for flag in READER_FLAGS if (value := getattr(args, flag)) is not None}
    experiment = {
        "title": path.name,
        "dataset": name,
        "partition": args.partition or ["moderate"],
        "devices": 3 if args.devices is None else args.devices,
        "encoders": args.encoders or "scratch",
        "methods": [SUITES_DEFAULTS[0], DEFAULT, *SUITES_DEFAULTS[1:]],
        "seed": list(range(args.seeds or 1)),
        "settings": {"local": {"refit": True}},
    }
    datasets = {name: {"path": str(path), **options}}
    suite = {"suite": name, "datasets": datasets, "experiments": {"own": experiment}}

    plan = _plan(suite)
    encoders = map(plan.names.encoder, plan.cells[0].cell.members)
    data = read_own(path, plan.suite.datasets[name].for_encoders(encoders), glance=True)
    decisions = []
    if data.texts is not None and not args.encoders:
        from cefi.cli.text_default import encoders_for  # the hub's client is slow to load

        experiment["encoders"], why = encoders_for(data.texts)
        decisions.append(why)
    sites = _training_sites(data)
    if sites and args.devices is None:
        experiment["devices"] = len(sites)
    if not args.partition and sites:
        experiment |= {"partition": ["natural"], "methods": ["solo", DEFAULT, BEST_RIVAL]}
        experiment["seed"] = list(range(args.seeds or SITES_SEEDS))
        decisions.append(f"The devices take the sites in the order {sites[:40]}.")
    # Any layout leaves a device one of two classes, from which it can learn nothing.
    elif not args.partition and len(data.class_names) == 2:
        experiment["partition"] = ["anchored_15"]
        decisions.append(
            "With two classes the partition is anchored_15: every device holds both, in unequal "
            "shares. --partition names another."
        )
    return suite, summarise(data, _plan(suite), decisions)


def _training_sites(data: Dataset) -> list[str]:
    if data.sites is None:
        return []
    trained = data.sites if data.is_test is None else data.sites[~data.is_test]
    return [name for site, name in enumerate(data.site_names) if site in trained]


def _plan(suite: dict[str, Any]) -> Plan:
    try:
        return Plan(validate(Suite, suite))
    except LocatedError as error:
        flag = next((step for step in error.place if step in (*READER_FLAGS, *GRID_FLAGS)), "data")
        raise CefiError(f"--{flag}: {error}".replace("--image_size", "--image-size")) from error


def _name(path: Path, results: Path) -> str:
    """The results' name: the file's own, with a digest of its path if other results have that."""
    name = slug(path.name if path.is_dir() else path.stem) or "own"
    taken = {*catalogue.DATASETS, catalogue.MADE_UP, "cache", "logs", "quick"}
    name = f"own_{name}" if name in taken else name
    longer = f"{name}-{hashlib.sha256(bytes(path)).hexdigest()[:8]}"
    if (results / longer).exists():
        return longer
    try:
        stored = json.loads((results / name / "config.json").read_bytes())
        return name if stored["datasets"][name]["path"] == str(path) else longer
    except FileNotFoundError:
        return name
    except (ValueError, KeyError):
        return longer
