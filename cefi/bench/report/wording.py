"""How names and quantities are written for a reader."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

from cefi.bench.plan import rehearsal
from cefi.bench.report.choices import chosen, spec_of
from cefi.data.catalogue import DIRICHLET

NAMES = {
    "turned_digits": "turned digits",
    "mnist": "MNIST",
    "fashion_mnist": "Fashion-MNIST",
    "cifar10": "CIFAR-10",
    "cifar100": "CIFAR-100",
    "uci_har": "UCI-HAR",
    "uci_har_subjects": "UCI-HAR by subject",
    "heart": "Heart disease",
    "gas_drift": "Gas drift",
    "landmine": "Landmine",
    "made_up": "made up",
    "natural": "Natural",
    "imdb": "IMDB",
    "anchored_15": "Anchored-15",
    **{word: word.title() for word in ("mild", "moderate", "skewed", "disjoint", "balanced")},
    "one_device": "One device's features",
    "features": "Features",
    "contrastive": "Consensus embedding",
    "gcca": "Closed-form embedding",
    "mean_image": "The mean image",
}
SETUPS = {
    "unified": "three ViTs",
    "heterogeneous": "unlike encoders",
    "stand_in": "stand-in encoders",
    "stand_in_unified": "three ViTs with a stand-in",
    "light_112": "light encoders at 112 px",
    "small_clients": "small clients",
    "random": "random encoders",
    "text": "text encoders",
    "cnn": "small CNN",
}
SWEPT = {
    "split.shared_limit": ("{} shared samples", "whole shared set"),
    "partition.fault": ("a peer with {}", ""),
    "privacy.epsilon": ("ε = {}", "no ε"),
}


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"


def number(value: float, sign: str = "", digits: int = 3) -> str:
    """Sums that differ only in their last bits print alike, and a zero has no sign."""
    text = f"{round(value, 9):{sign}.{digits}f}"
    return text if float(text) else text.lstrip("+-")


def swept(sweep: str) -> str:
    pairs = (setting.partition("=")[::2] for setting in sweep.split("; ") if setting)
    return "; ".join(
        SWEPT[key][value == "None"].format(value.removesuffix(".0").replace("_", " "))
        if key in SWEPT
        else f"{key}={value}"
        for key, value in pairs
    )


def name(word: object) -> str:
    if given := chosen().methods.get(str(word)) or spec_of(str(word)).label:
        return given
    if match := DIRICHLET.fullmatch(str(word)):
        return f"Dirichlet {match[2]}" + (" (fine)" if match[1] else "")
    return NAMES.get(str(word), str(word))


def describe(key: Mapping[str, Any]) -> str:
    """A cell, or a panel of cells, such as "UCI-HAR, Mild, 5 devices"."""
    shifted = key["shared_set"] != key["dataset"]
    parts = [
        name(key["dataset"]),
        key["encoders"] != "scratch" and SETUPS.get(key["encoders"], key["encoders"]),
        shifted and f"shared set {name(key['shared_set'])}",
        "partition" in key and name(key["partition"]),
        key["devices"] != 3 and f"{key['devices']} devices",
        swept(key.get("sweep", "")),
        key.get("method") != "cefi" and name(key.get("method", "")),
    ]
    return ", ".join(str(part) for part in parts if part)


def one_line(text: str) -> str:
    return "".join(character if character.isprintable() else " " for character in text)


def size(count: float) -> str:
    """Bytes in decimal units, as the paper has them."""
    for unit, digits, factor in (("GB", 2, 1e9), ("MB", 1, 1e6), ("KB", 1, 1e3)):
        if abs(count) >= factor:
            return f"{count / factor:.{digits}f} {unit}"
    return f"{count:.0f} B"


def all_marks(marks: Iterable[str]) -> str:
    """Each mark once, out of strings that each join several."""
    single = (mark for joined in dict.fromkeys(marks) for mark in joined.split("; ") if mark)
    return "; ".join(dict.fromkeys(single))


def defence_of(marks: str) -> dict[str, str]:
    """The settings of the defence that a row's marks name."""
    found = re.findall(r"(?:^|; )defence\.(\w+)=([^;]+)", marks)
    return {key: value.lower().removesuffix(".0") for key, value in found}


def beside_defence(marks: Iterable[str]) -> list[str]:
    """For where the defence is named anyway."""
    return [m for m in all_marks(marks).split("; ") if m and not m.startswith("defence.")]


def is_toy(marks: str) -> bool:
    return " subset of " in marks or rehearsal.MARK in marks
