"""How data sets, cells, rules and quantities are written for a reader."""

from collections.abc import Mapping, Sequence
from typing import Any

from cefi.bench.plan.estimators import ESTIMATORS
from cefi.data.catalogue import COUNTED, DIRICHLET

NAMES = {
    "turned_digits": "turned digits",
    "mnist": "MNIST",
    "fashion_mnist": "Fashion-MNIST",
    "cifar10": "CIFAR-10",
    "cifar100": "CIFAR-100",
    "cifar100_fine": "CIFAR-100 (100 classes)",
    "uci_har": "UCI-HAR",
    "uci_har_subjects": "UCI-HAR by subject",
    "heart": "Heart disease",
    "gas_drift": "Gas drift",
    "landmine": "Landmine",
    "pacs": "PACS",
    "made_up": "made up",
    "natural": "Real sites",
    "imdb": "IMDB",
    "anchored_15": "Anchored-15",
    **{word: word.title() for word in ("mild", "moderate", "skewed", "disjoint", "balanced")},
    "one_device": "One device's features",
    "features": "Features",
    "contrastive": "Consensus embedding",
    "gcca": "Closed-form embedding",
    "mean_image": "The mean image",
}
# What a data set's real sites are.
SITES = {
    "heart": "hospitals",
    "gas_drift": "batches of sensors",
    "landmine": "minefields",
    "uci_har_subjects": "people",
    "pacs": "styles of picture",
}
# As the paper's Table II has them.
RULES = {
    "random": "Random Selection",
    "hard_vote": "Hard Voting",
    "soft_vote": "Soft Voting",
    "logit_mean": "Logits Averaging",
    "max_softmax": "Max Softmax",
    "min_entropy": "Min Entropy",
    "min_energy": "Min Energy",
    "oracle": "Oracle",
    "none": "",
}
SETUPS = {
    "unified": "three ViTs",
    "heterogeneous": "unlike encoders",
    "stand_in": "stand-in encoders",
    "stand_in_unified": "three ViTs with a stand-in",
    "stand_in_unified_light": "three light ViTs",
    "stand_in_light": "light unlike encoders",
    "light_112": "light encoders at 112 px",
    "five_networks": "five kinds of network",
    "small_clients": "small clients",
    "random": "random encoders",
    "text": "text encoders",
    "cnn": "small CNN",
    **{word: word.replace("_", " ") for word in ESTIMATORS},
}
# For a value of a swept setting, and for none.
SWEPT = {
    "split.shared_limit": ("{} shared samples", "whole shared set"),
    "split.held_out_site": ("site {} held out", "no site held out"),
    "split.newcomer_rows": ("with {} labelled rows", ""),
    "partition.fault": ("a peer with {}", ""),
    "privacy.epsilon": ("ε = {}", "no ε"),
}
USUAL_DEVICES = 3


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}" if count == 1 else f"{count} {noun}s"


def listed(words: Sequence[str]) -> str:
    """Joins words as "a, b and c"."""
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def number(value: float, sign: str = "", digits: int = 3) -> str:
    """Writes a number so that sums which differ in their last bits agree, and zero has no sign."""
    text = f"{round(value, 9):{sign}.{digits}f}"
    return text if float(text) else text.lstrip("+-")


def in_byte_units(count: float) -> tuple[str, str]:
    """Writes bytes as digits and a decimal unit, as the paper has them."""
    for unit, digits, factor in (("GB", 2, 1e9), ("MB", 1, 1e6), ("KB", 1, 1e3)):
        if abs(count) >= factor:
            return f"{count / factor:.{digits}f}", unit
    return f"{count:.0f}", "B"


def size(count: float) -> str:
    return " ".join(in_byte_units(count))


def name(word: str) -> str:
    """Names a data set, a partition or a space."""
    if match := DIRICHLET.fullmatch(word):
        return f"Dirichlet {match[2]}" + (" (fine)" if match[1] else "")
    if match := COUNTED.fullmatch(word):
        return f"{match[1]} {'class' if match[1] == '1' else 'classes'} each"
    return NAMES.get(word, word)


def rule_name(rule: str) -> str:
    return RULES.get(rule, rule)


def describe(key: Mapping[str, Any]) -> str:
    """Names a cell, or a panel of cells, such as "UCI-HAR, Mild, 5 devices"."""
    parts = [name(key["dataset"])]
    if key["encoders"] != "scratch":
        parts.append(SETUPS.get(key["encoders"], key["encoders"]))
    if key["shared_set"] != key["dataset"]:
        parts.append(f"shared set {name(key['shared_set'])}")
    if key.get("partition") == "natural":
        parts.append(sites_of(key))
    else:
        parts.append(name(key.get("partition", "")))
        if key["devices"] != USUAL_DEVICES:
            parts.append(f"{key['devices']} devices")
    parts.append("; ".join(map(_swept, filter(None, key.get("sweep", "").split("; ")))))
    return ", ".join(filter(None, parts))


def sites_of(key: Mapping[str, Any]) -> str:
    """Counts a cell's real sites by their kind, such as "4 hospitals"."""
    return f"{key['devices']} {SITES.get(key['dataset'], 'sites')}"


def _swept(setting: str) -> str:
    key, _, value = setting.partition("=")
    if key not in SWEPT:
        return setting
    given, unset = SWEPT[key]
    return unset if value == "None" else given.format(value.removesuffix(".0").replace("_", " "))


def one_line(text: str) -> str:
    return "".join(character if character.isprintable() else " " for character in text)
