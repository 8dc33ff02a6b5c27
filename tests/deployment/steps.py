"""On a GPU, every training loop with and without CUDA graphs: make check-gpu

Prints the milliseconds of a step, and fails unless both ways give the same weights, bit for bit.
"""

import sys
import time
from collections.abc import Callable

import torch
from support.loops import Loops, Trained, same
from torch import Tensor

from cefi.bench.workflow.provenance import describe
from cefi.core.errors import CefiError
from cefi.core.hardware import choose
from cefi.core.replay import computing_on

SHORT, LONG = 4, 10  # both past the capture, so that their difference is steps alone


def measure(
    loop: Callable[[int], Trained], processor: torch.device, graphs: bool
) -> tuple[float, list[Tensor]]:
    taken = []
    for length in (1, SHORT, LONG):
        started = time.perf_counter()
        with computing_on(processor, graphs):
            steps, weights = loop(length)
        taken.append((time.perf_counter() - started, steps))
    (_, (early, few), (late, many)) = taken
    return 1000 * (late - early) / (many - few), weights


def compare(loops: dict[str, Callable[[int], Trained]], processor: torch.device) -> bool:
    print(f"{'Loop':<30}{'Eager, ms':>11}{'Replayed':>10}{'Ratio':>7}  Weights")
    verdicts = []
    for name, loop in loops.items():
        (slow, eager), (fast, replayed) = (measure(loop, processor, on) for on in (False, True))
        verdicts.append(same(eager, replayed))
        verdict = "equal" if verdicts[-1] else "DIFFER"
        print(f"{name:<30}{slow:>11.3f}{fast:>10.3f}{slow / fast:>7.1f}  {verdict}", flush=True)
    return all(verdicts)


if __name__ == "__main__":
    try:
        card = choose("cuda", 1)
    except CefiError as error:
        sys.exit(f"This check needs a GPU: {error}")
    print(describe(threads=torch.get_num_threads()))
    sys.exit(0 if compare(Loops(card).all(), card) else "Replayed and eager weights differ.")
