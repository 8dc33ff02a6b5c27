"""Where torch computes: the CPU, or a card with a free slot."""

import os
import re
import tempfile
import time
import warnings
from collections.abc import Sequence
from pathlib import Path

import torch

from cefi.core.cards import LEAST_FOR_BF16, visible_cards
from cefi.core.errors import CefiError
from cefi.core.locks import take

# The first driver for each major release of CUDA.
LEAST_DRIVER = {"12": 525, "13": 580}
OTHER_BUILD = "install a build of torch that suits it (see pytorch.org/get-started)"

_held: list[object] = []  # slots last until the process ends
_waits: list[float] = []


def seconds_waited() -> float:
    """How long this process has waited for a slot, which is no part of a job's work."""
    return sum(_waits)


def claim_card(cards: Sequence[str], jobs_per_card: int, folder: Path) -> int:
    """Wait for a free slot, and give its card's index. Idle cards go first."""
    folder.mkdir(parents=True, exist_ok=True)
    started = time.perf_counter()
    while True:
        for slot in range(jobs_per_card):
            for index, card in enumerate(cards):
                if lock := take(folder / f"{card}.{slot}", wait=False):
                    _held.append(lock)
                    _waits.append(time.perf_counter() - started)
                    return index
        time.sleep(0.2)


def _why_torch_sees_no_card() -> str | None:
    """None on a machine that has none."""
    if not (cards := visible_cards()):
        return None
    if not torch.version.cuda:
        return f"This torch was built without CUDA. To use the card, {OTHER_BUILD}."
    least = LEAST_DRIVER.get(torch.version.cuda.partition(".")[0], 0)
    if int(cards[0].driver.partition(".")[0]) < least:
        return (
            f"The NVIDIA driver is {cards[0].driver}, and this torch, built for CUDA "
            f"{torch.version.cuda}, needs {least} or later. Update the driver, or {OTHER_BUILD}."
        )
    return "nvidia-smi lists a card, so check CUDA_VISIBLE_DEVICES and your access to it."


def _has_kernels(capability: tuple[int, int]) -> bool:
    """Machine code runs on later cards of its own generation, and PTX on all later cards."""
    for kind, major, minor in re.findall(r"([a-z]+)_(\d+)(\d)", str(torch.cuda.get_arch_list())):
        is_later = capability >= (int(major), int(minor))
        if is_later and (kind == "compute" or capability[0] == int(major)):
            return True
    return False


def check_card(processor: torch.device) -> None:
    """Refuse a card that this torch cannot compute on. Other processors pass."""
    if processor.type != "cuda":
        return
    if not torch.cuda.is_available():
        cause = _why_torch_sees_no_card() or "Check the driver and CUDA_VISIBLE_DEVICES."
        raise CefiError(f"a GPU was asked for, but torch finds no CUDA device. {cause}")
    if (processor.index or 0) >= (count := torch.cuda.device_count()):
        raise CefiError(f"there is no {processor}: the last card is cuda:{count - 1}.")
    major, minor = torch.cuda.get_device_capability(processor)
    if torch.version.cuda and not _has_kernels((major, minor)):
        raise CefiError(
            f"{torch.cuda.get_device_name(processor)} has compute capability {major}.{minor}, and "
            f"this torch has kernels only for {', '.join(torch.cuda.get_arch_list())}. Leave the "
            f"card out of CUDA_VISIBLE_DEVICES, or {OTHER_BUILD}."
        )


def check_bf16(processor: torch.device) -> None:
    if processor.type != "cuda" or torch.cuda.get_device_capability(processor)[0] < LEAST_FOR_BF16:
        raise CefiError(
            f"`precision: bf16` needs a card of compute capability {LEAST_FOR_BF16}.0 or later. "
            "Set the precision to float32, or without a card say `device: cpu`."
        )


def choose(wanted: str, jobs_per_gpu: int) -> torch.device:
    """The device for `auto`, `cpu` or `cuda`, set up to give the same result on every run."""
    torch.set_flush_denormal(True)  # weight decay makes them, and they are slow
    if wanted == "cpu":
        return torch.device("cpu")
    granted = os.environ.get("SLURM_STEP_GPUS") or os.environ.get("SLURM_JOB_GPUS")
    on_cpu = "To use the CPU, pass `--config device=cpu`."
    if wanted == "auto" and not granted and not torch.cuda.is_available():
        if cause := _why_torch_sees_no_card():
            warnings.warn(f"the GPU is not used. {cause} {on_cpu}", stacklevel=1)
        return torch.device("cpu")
    os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
    indices = range(torch.cuda.device_count())
    try:
        # All of them, since a job may be dealt any.
        for index in indices or [0]:
            check_card(torch.device("cuda", index))
    except CefiError as error:
        raise CefiError(f"{error} {on_cpu}") from None
    torch.use_deterministic_algorithms(True, warn_only=True)
    torch.utils.deterministic.fill_uninitialized_memory = False  # type: ignore[attr-defined]
    # torch sees only CUDA_VISIBLE_DEVICES. Slots go by UUID, since indices differ between jobs.
    cards = [str(torch.cuda.get_device_properties(index).uuid) for index in indices]
    slots = Path(tempfile.gettempdir()) / f"cefi-gpu-slots-{os.getuid()}"
    index = claim_card(cards, jobs_per_gpu, slots)
    torch.cuda.set_device(index)
    torch.cuda.set_stream(torch.cuda.Stream())  # the default stream cannot be captured
    return torch.device("cuda", index)
