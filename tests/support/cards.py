"""A stand-in for the driver's nvidia-smi."""

import os
from functools import cache

from cefi.bench.plan import placement


def install_cards(folder, monkeypatch, lines, capability="9.0"):
    """Each line is a card's memory in MiB, its compute mode and its driver. With none, it fails."""
    program = folder / "nvidia-smi"
    body = "".join(f"echo '{line}'\n" for line in lines) or "exit 6\n"
    program.write_text(
        f"#!/bin/sh\ncase $1 in *compute_cap) echo {capability}; exit;; esac\n{body}"
    )
    program.chmod(0o755)
    monkeypatch.setenv("PATH", str(folder), prepend=os.pathsep)
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    for name in ("have_card", "have_bf16"):  # each remembers its answer
        monkeypatch.setattr(placement, name, cache(getattr(placement, name).__wrapped__))
