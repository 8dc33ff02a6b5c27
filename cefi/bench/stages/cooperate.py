"""Fits one method among a cell's devices, and saves its layers and its answers."""

import numpy as np
import torch

from cefi.bench.plan import estimators
from cefi.bench.stages.answers import save_answers
from cefi.bench.stages.device_data import DeviceData
from cefi.bench.stages.participants import EVALUATION, SHARED, assembled
from cefi.bench.stages.task import Record, Task
from cefi.bench.stages.views import write_view
from cefi.bench.stages.watched_settings import watched
from cefi.core.imports import resolve
from cefi.core.method_spec import DESCRIPTION
from cefi.methods.catalogue import MethodRef
from cefi.models.checkpoints import load_states, save_states
from cefi.protocol.cluster import LocalCluster
from cefi.protocol.method import Method


def run(task: Task) -> Record:
    if task.kind.has_estimators:
        return _fitted_among_estimators(task)
    if MethodRef(**task.values["method"]).is_ours:
        return _fitted(task)
    task.settings, read = watched(task.settings)
    record = _fitted(task)
    record["described"]["reads"] = sorted(read)
    return record


def _fitted(task: Task) -> Record:
    cluster, record = assembled(task), Record()
    for device in cluster.members:
        method = cluster.instances[device]
        if task.kind.is_aligned:
            method.restore(load_states(task.one("align") / f"layers_{device}.npz"))
        if method.spec.is_idealised and method.options.exclude_ood:
            method.node.me.in_distribution = known = _known_rows(task, device)
            record.setdefault("excluded", []).append(1 - known.float().mean().item())

    ledger = cluster.fit()
    if method.spec.family == "own":
        record["described"] = {name: getattr(method.spec, name) for name in DESCRIPTION}
    if task.kind.is_aligned:
        ledger.update(task.record("align")["ledger"])
        for device in cluster.members:
            output = cluster.nodes[device].layers["output"].state_dict()
            save_states(task.folder / f"layers_{device}.npz", {"output": output})
    elif task.kind.has_views:
        record["has_views"] = _save_views(task, cluster)
    if task.kind.has_views:
        record["shared"] = cluster.nodes[0].shared_size
    return {**record, "ledger": ledger, "curves": cluster.curves, **save_answers(task, cluster)}


def _fitted_among_estimators(task: Task) -> Record:
    members = resolve(estimators.BUILDER)(task)  # so that only such jobs depend on the library
    cluster, queries = members.cluster(), members.inputs(task.array("split", "evaluation"))
    return {"ledger": cluster.fit(), "curves": {}, **save_answers(task, cluster, queries)}


def _known_rows(task: Task, device: int) -> torch.Tensor:
    """Which shared samples are of the device's classes. Only this reads the shared set's labels."""
    fine = task.array("dataset", "fine_labels")
    shared, own = task.array("features", "shared_rows"), DeviceData(task).rows(device)
    return task.tensor(np.isin(fine[shared], fine[own]))


@torch.no_grad()
def _save_views(task: Task, cluster: LocalCluster[Method]) -> bool:
    """Saves the method's embeddings for the analyses, and says whether it has any."""
    for device in cluster.members:
        shared, evaluation = map(cluster.instances[device].embed, (SHARED, EVALUATION))
        if shared is None or evaluation is None:
            return False
        write_view(
            task.folder, device, shared=shared.cpu().numpy(), evaluation=evaluation.cpu().numpy()
        )
    return True
