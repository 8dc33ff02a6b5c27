"""The paper's qualitative claims, each checked against the results.

A check gives True or False for a cell that the claim speaks of, and None for any other.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd

from cefi.bench.report.analyses import is_of_cefi
from cefi.bench.report.experiment_tables import excluded_nothing
from cefi.bench.report.results import CELL, Results, groups
from cefi.bench.report.statistics import best_rule, gains, paired, select
from cefi.bench.report.table import Table
from cefi.bench.report.wording import describe
from cefi.core.registry import SETUPS
from cefi.data.catalogue import DATASETS

Key = Mapping[str, Any]
SELECTING = ("max_softmax", "min_entropy", "min_energy")
CLOSE, SMALL = 0.05, 0.01
PAPER_SETUPS = ("scratch", "unified", "heterogeneous")
# The paper's own ten-device and Edge Ensemble runs carry these too.
HARMLESS_MARKS = {"", "devices share an encoder"}
MOST_NAMED = 4


def _gain(ours: pd.DataFrame, baseline: pd.DataFrame) -> float | None:
    difference = paired(ours, baseline)
    return difference.mean if difference else None


def _above(gain: float | None, level: float = 0) -> bool | None:
    return None if gain is None else bool(gain > level)


def _beats_solo(key: Key, rows: pd.DataFrame) -> bool | None:
    return _above(_gain(select(rows, "cefi", "min_energy"), select(rows, "solo")))


def _is_one_class_each(key: Key) -> bool:
    return bool(key["partition"] == "disjoint" and key["devices"] == 10)


def _on_images(key: Key, rows: pd.DataFrame) -> bool | None:
    data = DATASETS.get(key["dataset"])
    applies = data and data.modality == "image" and key["shared_set"] == key["dataset"]
    return _beats_solo(key, rows) if applies and not _is_one_class_each(key) else None


def _on_other_modalities(key: Key, rows: pd.DataFrame) -> bool | None:
    if key["dataset"] not in ("imdb", "uci_har"):
        return None
    return _above(_gain(best_rule(rows), select(rows, "solo")))


def _under_shift(key: Key, rows: pd.DataFrame) -> bool | None:
    return _beats_solo(key, rows) if key["shared_set"] != key["dataset"] else None


def _one_class_fails(key: Key, rows: pd.DataFrame) -> bool | None:
    if not _is_one_class_each(key) or key["encoders"] != "scratch":
        return None
    gain = _gain(select(rows, "cefi", "min_energy"), select(rows, "solo"))
    return None if gain is None else gain < CLOSE


def _every_device_gains(key: Key, rows: pd.DataFrame) -> bool | None:
    found = gains(select(rows, "cefi", "min_energy"), select(rows, "solo"))
    is_frozen = key["encoders"] in SETUPS or key["encoders"].startswith("stand_in")
    applies = key["partition"].startswith("dirichlet") and is_frozen
    return bool((found > 0).all()) if applies and len(found) else None


def _wins(partitions: tuple[str, ...], rules: tuple[str, ...]) -> "Check":
    def check(key: Key, rows: pd.DataFrame) -> bool | None:
        ran = set(rows.loc[rows["method"] == "cefi", "rule"])
        if key["partition"] not in partitions or not ran >= {"soft_vote", *SELECTING}:
            return None
        # Table II has no hard vote, and ours breaks its ties by the soft vote.
        best = best_rule(rows[rows["rule"] != "hard_vote"])["accuracy"].mean()
        means = [select(rows, "cefi", rule)["accuracy"].mean() for rule in rules]
        return bool(max(means) >= best)

    return check


def _approaches(method: str) -> "Check":
    return lambda key, rows: _above(
        _gain(select(rows, "cefi", "soft_vote"), select(rows, method, "soft_vote")), -CLOSE
    )


def _oracle_is_ahead(key: Key, rows: pd.DataFrame) -> bool | None:
    return _above(_gain(select(rows, "cefi", "oracle"), best_rule(rows)), SMALL)


def _unifying_helps(key: Key, rows: pd.DataFrame) -> bool | None:
    return _above(_gain(select(rows, "cefi", "", "unified"), select(rows, "cefi")))


def _exclusion_does_little(key: Key, rows: pd.DataFrame) -> bool | None:
    excluded = select(rows, "cefi", "", "ood_excluded")
    gain = None if excluded_nothing(excluded) else _gain(excluded, select(rows, "cefi"))
    return None if gain is None else abs(gain) <= SMALL


def _aligns(result: Key) -> bool | None:
    if "contrastive" not in (panels := result["panels"]):
        return None
    return bool(panels["contrastive"]["retrieval"] > panels["features"]["retrieval"])


def _resists(result: Key) -> bool | None:
    if "contrastive" not in result["attacks"]:
        return None
    attack, mean = (result["attacks"][source] for source in ("contrastive", "mean_image"))
    return bool(attack["rmse"] > mean["rmse"] - SMALL and attack["ssim"] < mean["ssim"] + SMALL)


def _is_cheaper(result: Key) -> bool | None:
    png = result.get("png_query_bytes")
    return png and result["embedding_query_bytes"] < min(png, result["raw_query_bytes"])


Check = Callable[[Key, pd.DataFrame], bool | None]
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
    "With frozen encoders, every device gains in every Dirichlet trial (IV-E)": _every_device_gains,
    f"Ten one-class scratch devices gain under {CLOSE} (IV-F2)": _one_class_fails,
    "CE-FI beats Solo with a shared set from another domain (IV-G)": _under_shift,
    "Unified embeddings raise accuracy (IV-H)": _unifying_helps,
    f"Excluding OOD samples changes accuracy by at most {SMALL} (IV-H)": _exclusion_does_little,
}
ON_ANALYSES: dict[str, tuple[str, Callable[[Key], bool | None]]] = {
    "The CE layer brings devices' views of a sample together (IV-B)": ("geometry", _aligns),
    "Eq. 11's sufficient condition is not met (III-F)": ("bound", lambda r: r["meets_eq11"] < 1),
    "An embedding costs fewer bytes than its image (IV-I1)": ("traffic", _is_cheaper),
    f"Embeddings reveal little: an attack is within {SMALL} of the mean image (IV-I2)": (
        "reconstruction",
        _resists,
    ),
}


@dataclass(frozen=True)
class Finding:
    cell: str
    held: bool
    marks: tuple[str, ...]
    is_reproduction: bool


def _finding(key: Key, held: bool, marks: list[str]) -> Finding:
    is_papers = key["dataset"] in DATASETS and key["encoders"] in PAPER_SETUPS
    return Finding(describe(key), held, tuple(marks), is_papers and set(marks) <= HARMLESS_MARKS)


def findings(results: Results) -> Iterator[tuple[str, list[Finding]]]:
    cells = list(groups(results.metrics, CELL))
    for claim, check in ON_METRICS.items():
        found = [
            _finding(key, held, list(rows.loc[rows["method"] == "cefi", "marks"].unique()))
            for key, rows in cells
            if (held := check(key, rows)) is not None
        ]
        yield claim, list(dict.fromkeys(found))  # experiments may share a cell
    for claim, (analysis, judge) in ON_ANALYSES.items():
        found = [
            _finding(one, held, [one["marks"]])
            for one in results.analysed(analysis)
            if is_of_cefi(one) and (held := judge(one["result"])) is not None
        ]
        yield claim, found


def _verdict(found: list[Finding]) -> str:
    held = sum(finding.held for finding in found)
    if not found:
        return "not run"
    return f"{'held' if held == len(found) else 'not held'} ({held} of {len(found)})"


def claims(results: Results) -> Table:
    table = Table(
        "claims",
        "The paper's claims, checked",
        "A claim is held only if it holds in every cell that it speaks of; the count is of cells "
        "where it does. The thresholds are ours. Cells with a subset, a stand-in, a changed "
        "setting, or data or encoders of your own are counted apart, and are no reproduction.",
        ["Claim (section)", "Reproduction", "Other cells", "Fails in"],
    )
    for claim, found in findings(results):
        failures = [
            table.marked(f.cell, f.marks) for f in [f for f in found if not f.held][:MOST_NAMED]
        ]
        more = sum(not finding.held for finding in found) - len(failures)
        table.rows.append(
            [
                claim,
                _verdict([finding for finding in found if finding.is_reproduction]),
                _verdict([finding for finding in found if not finding.is_reproduction]),
                " / ".join(failures) + (f" / and {more} more" if more else ""),
            ]
        )
    return table
