"""The library on a GPU: make check-gpu

It fails unless a fit repeats, with CUDA graphs and without, and unless a member can fit while it
answers queries. That last check needs nats-server.
"""

import shutil
import socket
import subprocess
import sys
import tempfile
import warnings
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn

from cefi import CefiWarning, Device, Federation
from cefi.core.draws import seeded

Y = np.arange(600) % 4
X = (np.random.default_rng(0).normal(size=(600, 8)) + 3 * np.eye(4, 8)[Y]).astype(np.float32)
SHARED, QUERIES = X[400:550], X[550:]
PROBE = {"steps": 20, "width": 8}
# Under `cefi_deep`, only some heads are tuned, so that graphs of short and long life are mixed.
METHODS: dict[str, dict[str, Any]] = {
    "cefi_auto": {},
    "cefi_deep": {"ratio": PROBE, "pooled": PROBE, "deep": {"min_steps": 20, "width": 8}},
    "fed_et": {"fed_et": {"rounds": 2, "server": "mlp", "client_steps": 4, "server_steps": 4}},
}


def devices() -> list[Device]:
    found = []
    for index, rows in enumerate(np.array_split(np.arange(400), 3)):
        with seeded(index, "model"):
            head, tail = nn.Sequential(nn.Linear(8, 16), nn.ReLU()), nn.Linear(16, 4)
        data = X[rows], Y[rows]
        found.append(Device(head, tail, range(4), data=data, tune_head=index != 1, secret=index))
    return found


def repeats(processor: torch.device) -> bool:
    verdicts = []
    for method, settings in METHODS.items():
        scores = []
        for graphs in (True, True, False):
            federation = Federation(
                devices(), method, settings=settings, compute_on=processor, cuda_graphs=graphs
            )
            with warnings.catch_warnings(action="ignore", category=CefiWarning):
                scores.append(federation.fit(SHARED).predict(QUERIES).scores)
        verdicts.append(all(np.array_equal(scores[0], other) for other in scores))
        print(f"{method}: three fits {'are equal' if verdicts[-1] else 'DIFFER'}", flush=True)
    return all(verdicts)


def fits_while_asked(processor: torch.device) -> None:
    from cefi import Member
    from cefi.network.hub import command
    from cefi.network.setting_up import set_up

    with ExitStack() as stack:
        folder, names = Path(stack.enter_context(tempfile.TemporaryDirectory())), ["a", "b", "c"]
        with socket.create_server(("127.0.0.1", 0)) as probe:
            address = f"127.0.0.1:{probe.getsockname()[1]}"
        set_up(folder, names, address)
        words, place = command(folder)
        stack.callback(stack.enter_context(subprocess.Popen(words, cwd=place)).kill)
        members = []
        for name, device in zip(names, devices(), strict=True):
            member = Member(
                *(folder / name, device, SHARED, ["cefi_deep"]),
                settings=METHODS["cefi_deep"],
                go_live="always",
                compute_on=processor,
                cuda_graphs=True,
            )
            members.append(stack.enter_context(member))
        members[0].fit()
        again, answered = stack.enter_context(ThreadPoolExecutor(1)).submit(members[0].fit), 0
        while not again.done():
            answered += len(members[1].predict(QUERIES).labels)
        again.result()
        print(f"A member answered {answered:,} queries during a fit.")


if __name__ == "__main__":
    card = torch.device(sys.argv[1] if sys.argv[1:] else "cuda")
    if not repeats(card):
        sys.exit("The same fit gave other layers.")
    if shutil.which("nats-server"):
        fits_while_asked(card)
    else:
        print("No Member was checked, since nats-server is not installed.")
