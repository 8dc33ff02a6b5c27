"""What a cell with a held-out site can run. That site has no model, which most methods need."""

from dataclasses import replace

from cefi.bench.plan.estimators import ESTIMATORS
from cefi.bench.plan.grid import Cell, Entry
from cefi.bench.plan.suite import Experiment
from cefi.core.errors import CefiError
from cefi.methods.catalogue import DEFAULT, SPECS, MethodRef

METHODS = ("solo", "centralised", DEFAULT)


def check_newcomer(cell: Cell, experiment: Experiment) -> None:
    split = cell.settings.split
    if split.held_out_site is None:
        if split.newcomer_rows:
            raise CefiError("split.newcomer_rows needs a split.held_out_site")
        return
    if cell.partition != "natural":
        raise CefiError("split.held_out_site needs the partition 'natural'")
    if split.held_out_site >= cell.devices:
        raise CefiError(
            f"split.held_out_site must be from 0 to {cell.devices - 1}, not {split.held_out_site}"
        )
    if not (cell.frozen or cell.members[0] in ESTIMATORS):
        raise CefiError(
            "a held-out site trains no network. As `encoders`, give frozen encoders, or for a "
            "table logistic_regression or random_forest."
        )
    if others := [entry.method for entry in cell.entries if entry.method not in METHODS]:
        raise CefiError(
            f"a held-out site has no model, so it cannot run {others[0]}. As `methods`, give "
            f"solo and {DEFAULT}, and with frozen encoders also centralised."
        )
    if experiment.analyses or experiment.attacks or cell.settings.partition.bad_peers:
        raise CefiError("a cell with a held-out site takes no analysis, attack or bad peer")


def as_run(cell: Cell, entry: Entry) -> Entry:
    """With neither rows nor peers, the default has nothing to fit, and guesses as Solo does."""
    split = cell.settings.split
    has_no_rows = split.held_out_site is not None and not split.newcomer_rows
    if has_no_rows and entry.method == DEFAULT and entry.settings.auto.alone:
        return replace(entry, ref=MethodRef("solo", {}), spec=SPECS["solo"])
    return entry
