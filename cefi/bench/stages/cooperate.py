"""Fits one method among a cell's devices, and saves its layers and its answers."""

import numpy as np
import torch

from cefi.bench.stages.answers import save_answers
from cefi.bench.stages.holdings import Holdings
from cefi.bench.stages.participants import EVALUATION, SHARED, assembled
from cefi.bench.stages.task import Record, Task
from cefi.bench.stages.views import write_view
from cefi.methods.idealised import Idealised
from cefi.models.checkpoints import load_states, save_states
from cefi.protocol.assembly import Assembly
from cefi.protocol.method import Method


def run(task: Task) -> Record:
    assembly, record = assembled(task), Record()
    for device in assembly.members:
        method = assembly.instances[device]
        if task.all("align"):
            method.restore(load_states(task.one("align") / f"layers_{device}.npz"))
        if isinstance(method, Idealised) and method.options.exclude_ood:
            method.in_distribution = _known_rows(task, device)
            share = 1 - method.in_distribution.float().mean().item()
            record.setdefault("excluded", []).append(share)

    ledger = assembly.fit()
    if task.all("align"):
        ledger.update(task.record("align")["ledger"])
        for device in assembly.members:
            output = assembly.nodes[device].layers["output"].state_dict()
            save_states(task.folder / f"layers_{device}.npz", {"output": output})
    elif task.all("features"):
        record["has_views"] = _save_views(task, assembly)
    if task.all("features"):
        record["shared"] = assembly.nodes[0].shared_size
    return {**record, "ledger": ledger, "curves": assembly.curves, **save_answers(task, assembly)}


def _known_rows(task: Task, device: int) -> torch.Tensor:
    """The only reading of the shared set's labels."""
    fine = task.array("dataset", "fine_labels")
    shared, own = task.array("features", "shared_rows"), Holdings(task).rows(device)
    return task.tensor(np.isin(fine[shared], fine[own]))


@torch.no_grad()
def _save_views(task: Task, assembly: Assembly[Method]) -> bool:
    """The embeddings of a method that has any, for the analyses."""
    for device in assembly.members:
        shared, evaluation = map(assembly.instances[device].embed, (SHARED, EVALUATION))
        if shared is None or evaluation is None:
            return False
        write_view(
            task.folder, device, shared=shared.cpu().numpy(), evaluation=evaluation.cpu().numpy()
        )
    return True
