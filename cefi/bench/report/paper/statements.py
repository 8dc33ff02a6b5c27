"""What the paper states in words, and the margin by which a cell's results meet each statement.

A check gives None for a cell that its statement does not speak of. `findings.py` judges them.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd

from cefi.bench.report.statistics import (
    best_rule,
    by_seed,
    excluded_nothing,
    gains,
    gains_by_seed,
    select,
)
from cefi.core.registry import PAPER_RULES, SETUPS
from cefi.data.catalogue import DATASETS

Key = Mapping[str, Any]
SELECTING = ("max_softmax", "min_entropy", "min_energy")
CLOSE, SMALL = 0.05, 0.01


@dataclass(frozen=True)
class Evidence:
    """How far one cell's results meet a statement.

    Attributes:
        margins: one for each seed, positive where the statement is met.
        is_trivial: a baseline that learns nothing from its peers meets it too.
        is_exact: a count that no seed changes, and so needs no interval.
        is_universal: the statement is of every trial, so one counter-example refutes it.
    """

    margins: list[float]
    is_trivial: bool = False
    is_exact: bool = False
    is_universal: bool = False


Check = Callable[[Key, pd.DataFrame], Evidence | None]


def _ahead(ours: pd.DataFrame, baseline: pd.DataFrame, by: float = 0) -> Evidence | None:
    found = gains_by_seed(ours, baseline)
    return Evidence(list(found - by)) if len(found) else None


def _beats_solo(ours: pd.DataFrame, rows: pd.DataFrame) -> Evidence | None:
    """Compares with Solo, or with always naming the commonest class if that is better."""
    solo = select(rows, "solo")
    if solo["commonest_share"].mean() > solo["accuracy"].mean():
        return Evidence(list(by_seed(ours) - solo["commonest_share"].mean())) if len(ours) else None
    return _ahead(ours, solo)


def _by_energy(rows: pd.DataFrame) -> pd.DataFrame:
    return select(rows, "cefi", "min_energy")


def _is_one_class_each(key: Key) -> bool:
    return bool(key["partition"] == "disjoint" and key["devices"] == 10)


def _on_images(key: Key, rows: pd.DataFrame) -> Evidence | None:
    data = DATASETS.get(key["dataset"])
    applies = data and data.modality == "image" and key["shared_set"] == key["dataset"]
    return _beats_solo(_by_energy(rows), rows) if applies and not _is_one_class_each(key) else None


def _on_other_modalities(key: Key, rows: pd.DataFrame) -> Evidence | None:
    return _beats_solo(best_rule(rows), rows) if key["dataset"] in ("imdb", "uci_har") else None


def _under_shift(key: Key, rows: pd.DataFrame) -> Evidence | None:
    return _beats_solo(_by_energy(rows), rows) if key["shared_set"] != key["dataset"] else None


def _one_class_fails(key: Key, rows: pd.DataFrame) -> Evidence | None:
    if not _is_one_class_each(key) or key["encoders"] != "scratch":
        return None
    found = _ahead(select(rows, "solo"), _by_energy(rows), -CLOSE)
    return found and Evidence(found.margins, is_trivial=True)


def _every_device_gains(key: Key, rows: pd.DataFrame) -> Evidence | None:
    least = gains(_by_energy(rows), select(rows, "solo")).groupby("seed").min()
    is_frozen = key["encoders"] in SETUPS or key["encoders"].startswith("stand_in")
    applies = key["partition"].startswith("dirichlet") and is_frozen
    return Evidence(list(least), is_universal=True) if applies and len(least) else None


def _wins(partitions: tuple[str, ...], rules: tuple[str, ...]) -> Check:
    # Table II has no hard vote, and ours breaks its ties by the soft vote.
    others = [rule for rule in PAPER_RULES if rule not in (*rules, "hard_vote")]

    def check(key: Key, rows: pd.DataFrame) -> Evidence | None:
        ran = set(rows.loc[rows["method"] == "cefi", "rule"])
        if key["partition"] not in partitions or not ran >= {"soft_vote", *SELECTING}:
            return None
        ours, theirs = (best_rule(rows[rows["rule"].isin(of)]) for of in (rules, others))
        return _ahead(ours, theirs)

    return check


def _approaches(method: str) -> Check:
    def check(key: Key, rows: pd.DataFrame) -> Evidence | None:
        reference = select(rows, method, "soft_vote")
        found = _ahead(select(rows, "cefi", "soft_vote"), reference, -CLOSE)
        alone = _ahead(select(rows, "solo"), reference, -CLOSE)
        return found and Evidence(found.margins, bool(alone and sum(alone.margins) > 0))

    return check


def _oracle_is_ahead(key: Key, rows: pd.DataFrame) -> Evidence | None:
    return _ahead(select(rows, "cefi", "oracle"), best_rule(rows), SMALL)


def _unifying_helps(key: Key, rows: pd.DataFrame) -> Evidence | None:
    return _ahead(select(rows, "cefi", "", "unified"), select(rows, "cefi"))


def _exclusion_does_little(key: Key, rows: pd.DataFrame) -> Evidence | None:
    excluded = select(rows, "cefi", "", "ood_excluded")
    found = _ahead(excluded, select(rows, "cefi"))
    if not found:
        return None
    side = 1 if sum(found.margins) > 0 else -1  # the interval's end on the other is nearer to 0
    return Evidence([SMALL - side * gain for gain in found.margins], excluded_nothing(excluded))


def _aligns(results: list[Key]) -> Evidence | None:
    found = [result["panels"] for result in results if "contrastive" in result["panels"]]
    margins = [one["contrastive"]["retrieval"] - one["features"]["retrieval"] for one in found]
    return Evidence(margins) if margins else None


def _bound_is_not_met(results: list[Key]) -> Evidence:
    """Checks Eq. 11. It is no test, since an untrained CE layer does not meet it either."""
    return Evidence([1 - result["meets_eq11"] for result in results], is_trivial=True)


def _resists(results: list[Key]) -> Evidence | None:
    """Compares the attack with the mean image. It is no test, since a weak attack meets it."""
    found = [result["attacks"] for result in results if "contrastive" in result["attacks"]]
    pairs = [(attacks["contrastive"], attacks["mean_image"]) for attacks in found]
    leaks = [max(mean["rmse"] - one["rmse"], one["ssim"] - mean["ssim"]) for one, mean in pairs]
    return Evidence([SMALL - leak for leak in leaks], is_trivial=True) if leaks else None


def _is_cheaper(results: list[Key]) -> Evidence | None:
    saved = [
        min(result["png_query_bytes"], result["raw_query_bytes"]) - result["embedding_query_bytes"]
        for result in results
        if result.get("png_query_bytes")
    ]
    return Evidence(saved, is_exact=True) if saved else None


ON_METRICS: dict[str, Check] = {
    "On images, CE-FI (minimum energy) beats Solo (IV-B, IV-F)": _on_images,
    "On text and series, CE-FI's best rule beats Solo (IV-C, IV-D)": _on_other_modalities,
    f"CE-FI is within {CLOSE} of Input-sharing FI, both voting softly (IV-B)": _approaches(
        "input_sharing"
    ),
    f"CE-FI is within {CLOSE} of Edge Ensemble, both voting softly (IV-B)": _approaches(
        "edge_ensemble"
    ),
    f"The oracle is over {SMALL} above every rule (IV-B)": _oracle_is_ahead,
    "Soft voting is best under Mild and Moderate (IV-D)": _wins(
        ("mild", "moderate"), ("soft_vote",)
    ),
    "Selecting one device is best under Skewed and Disjoint (IV-D)": _wins(
        ("skewed", "disjoint"), SELECTING
    ),
    "With frozen encoders, even a Dirichlet trial's worst-off device gains (IV-E)": (
        _every_device_gains
    ),
    f"Ten one-class scratch devices gain under {CLOSE} (IV-F2)": _one_class_fails,
    "CE-FI beats Solo with a shared set from another domain (IV-G)": _under_shift,
    "Unified embeddings raise accuracy (IV-H)": _unifying_helps,
    f"Excluding OOD samples changes accuracy by at most {SMALL} (IV-H)": _exclusion_does_little,
}
# These take the results of a cell's analysis, one for each seed.
ON_ANALYSES: dict[str, tuple[str, Callable[[list[Key]], Evidence | None]]] = {
    "The CE layer brings devices' views of a sample together (IV-B)": ("geometry", _aligns),
    "Eq. 11's sufficient condition is not met (III-F)": ("bound", _bound_is_not_met),
    "An embedding costs fewer bytes than its image (IV-I1)": ("traffic", _is_cheaper),
    f"Embeddings reveal little: an attack is within {SMALL} of the mean image (IV-I2)": (
        "reconstruction",
        _resists,
    ),
}
