"""How time and memory grow with ten times the shared set, and with ten times the devices."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import accumulate
from pathlib import Path
from typing import Any

from torch.profiler import ProfilerActivity, profile

from benchmarks.measure import timed, views
from benchmarks.views import aligned
from cefi.methods.alignment import Aligner
from cefi.methods.catalogue import Settings
from cefi.methods.cefi.contrastive import Contrastive
from cefi.methods.cefi_strict.gcca import Gcca

SIZES = {"as is": (2048, 3), "10x the shared set": (20_480, 3), "10x the devices": (2048, 30)}


def _peak_bytes(work: Callable[[], object]) -> int:
    with profile(activities=[ProfilerActivity.CPU], profile_memory=True) as run:
        work()
    profiler: Any = run.profiler
    events = [event for event in profiler.kineto_results.events() if event.name() == "[memory]"]
    return int(max(accumulate(e.nbytes() for e in sorted(events, key=lambda e: e.start_ns()))))


def growth(data_dir: Path) -> Iterator[str]:
    settings = Settings.model_validate({"ce": {"epochs": 1}})
    kinds: dict[str, type[Aligner]] = {"an epoch of Eq. 1": Contrastive, "closed form": Gcca}
    for name, kind in kinds.items():
        costs = []
        for case, size in SIZES.items():
            work = partial(aligned, kind, views(*size), settings)
            costs.append((timed(work, 2)[0], _peak_bytes(work)))
            if len(costs) > 1:
                time, memory = (now / first for now, first in zip(costs[-1], costs[0], strict=True))
                yield f"{name}, {case}: {time:.1f}x the time, {memory:.1f}x the memory"
