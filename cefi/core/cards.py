"""The machine's NVIDIA cards, and what its CPU can do, for code that must not load torch."""

import os
import re
import subprocess
from dataclasses import dataclass
from functools import cache
from pathlib import Path

LEAST_FOR_BF16 = 8  # compute capability; below it, cuDNN has no bfloat16


@dataclass(frozen=True)
class Card:
    """A GPU. `shareable_mb` is 0 where jobs cannot share it, or its memory is not known."""

    shareable_mb: int
    driver: str


def _listed(fields: str) -> list[str]:
    command = ["nvidia-smi", f"--query-gpu={fields}", "--format=csv,noheader,nounits"]
    try:
        listed = subprocess.run(command, capture_output=True, text=True, check=True, timeout=30)
    except (OSError, subprocess.SubprocessError):
        return []
    return listed.stdout.splitlines()


@cache
def cpu_has_bf16() -> bool:
    """Whether the CPU has instructions for bfloat16. Without them it is slower than float32."""
    info = Path("/proc/cpuinfo")
    return info.exists() and bool(re.search(r"\b(avx512|amx)_bf16\b", info.read_text()))


@cache
def have_card() -> bool:
    return bool(visible_cards())


@cache
def have_bf16() -> bool:
    """Whether all the cards compute in bfloat16, since a job may be dealt any."""
    return not any(
        re.match(rf"[0-{LEAST_FOR_BF16 - 1}]\.", line) for line in _listed("compute_cap")
    )


def visible_cards() -> list[Card]:
    """As many cards as CUDA_VISIBLE_DEVICES leaves: the smallest, since CUDA's numbers differ."""
    chosen = os.environ.get("CUDA_VISIBLE_DEVICES")
    is_slice = "MIG-" in (chosen or "")
    cards = []
    for line in _listed("memory.total,compute_mode,driver_version"):
        memory, mode, driver = line.split(", ")
        is_shared = memory.isdigit() and mode == "Default" and not is_slice
        cards.append(Card(int(memory) if is_shared else 0, driver))
    cards.sort(key=lambda card: card.shareable_mb)
    if chosen is None:
        return cards
    return cards[: sum(name[:1] not in ("", "-") for name in chosen.split(","))]
