"""The machine's NVIDIA cards as their driver lists them, for code that must not load torch."""

import os
import subprocess
from dataclasses import dataclass

QUERY = "--query-gpu=memory.total,compute_mode,driver_version"


@dataclass(frozen=True)
class Card:
    """`shareable_mb` is 0 where jobs cannot share it, or its memory is not known."""

    shareable_mb: int
    driver: str


def visible_cards() -> list[Card]:
    """As many as CUDA_VISIBLE_DEVICES leaves. CUDA numbers them otherwise, so the smallest."""
    command = ["nvidia-smi", QUERY, "--format=csv,noheader,nounits"]
    try:
        listed = subprocess.run(command, capture_output=True, text=True, check=True, timeout=30)
    except (OSError, subprocess.SubprocessError):
        return []
    chosen = os.environ.get("CUDA_VISIBLE_DEVICES")
    is_slice = "MIG-" in (chosen or "")
    cards = []
    for line in listed.stdout.splitlines():
        memory, mode, driver = line.split(", ")
        is_shared = memory.isdigit() and mode == "Default" and not is_slice
        cards.append(Card(int(memory) if is_shared else 0, driver))
    cards.sort(key=lambda card: card.shareable_mb)
    if chosen is None:
        return cards
    return cards[: sum(name[:1] not in ("", "-") for name in chosen.split(","))]
