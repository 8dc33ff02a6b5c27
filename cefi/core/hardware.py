"""Where torch computes: the CPU, or a card with a free slot."""

import ctypes
import os
import platform
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from typing import IO

import torch

from cefi.core.errors import CefiError
from cefi.core.locks import take

_held: list[IO[bytes]] = []  # slots last until the process ends


def claim_card(cards: Sequence[str], jobs_per_card: int, folder: Path) -> int:
    """Wait for a free slot, and give its card's index. Idle cards go first."""
    folder.mkdir(parents=True, exist_ok=True)
    while True:
        for slot in range(jobs_per_card):
            for index, card in enumerate(cards):
                if lock := take(folder / f"{card}.{slot}", wait=False):
                    _held.append(lock)
                    return index
        time.sleep(0.2)


def keep_freed_memory() -> None:
    """glibc hands a step's tensors back to the system, and the next step faults them in again."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold, libc = -1, -3, ctypes.CDLL(None)
        libc.mallopt(trim_threshold, 512 << 20)
        libc.mallopt(mmap_threshold, 32 << 20)


def choose(wanted: str, jobs_per_gpu: int) -> torch.device:
    """The device for `auto`, `cpu` or `cuda`, set up to give the same result on every run."""
    torch.set_flush_denormal(True)  # weight decay makes them, and they are slow
    keep_freed_memory()
    if wanted == "cpu":
        return torch.device("cpu")
    if not torch.cuda.is_available():
        granted = os.environ.get("SLURM_STEP_GPUS") or os.environ.get("SLURM_JOB_GPUS")
        if wanted == "cuda" or granted:
            raise CefiError(
                "a GPU was asked for, but torch finds no CUDA device. Check the driver, "
                "CUDA_VISIBLE_DEVICES and torch's build, or pass `--config device=cpu`."
            )
        return torch.device("cpu")
    os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
    torch.use_deterministic_algorithms(True, warn_only=True)
    # torch sees only CUDA_VISIBLE_DEVICES. Slots go by UUID, since indices differ between jobs.
    cards = [
        str(torch.cuda.get_device_properties(i).uuid) for i in range(torch.cuda.device_count())
    ]
    slots = Path(tempfile.gettempdir()) / f"cefi-gpu-slots-{os.getuid()}"
    index = claim_card(cards, jobs_per_gpu, slots)
    torch.cuda.set_device(index)
    return torch.device("cuda", index)
