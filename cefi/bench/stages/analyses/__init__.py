"""The analyses that an experiment can ask for."""

from pathlib import Path

import torch

from cefi.bench.stages.features import features_folder, read_features
from cefi.bench.stages.task import Task, read_record
from cefi.bench.stages.views import write_view
from cefi.methods.alignment import CONSENSUS
from cefi.methods.common.stored_layers import blank_for
from cefi.models.checkpoints import load_states
from cefi.models.training import infer


def spaces(task: Task) -> dict[str, Path]:
    """The folders of the devices' views: their features, and each method's embeddings, if any."""
    found = {"features": features_folder(task)}
    for name, folder in zip(task.values["spaces"], task.all("spaces"), strict=True):
        if name in task.values["alignments"]:
            found[name] = _embedded(task, folder)
        elif read_record(folder)["has_views"]:
            found[name] = folder
    return found


def stored_layer(task: Task, folder: Path, device: int, name: str) -> torch.nn.Module:
    """A device's layer, as the job of that folder saved it."""
    state = load_states(folder / f"layers_{device}.npz")[name]
    layer = blank_for(state).to(task.processor)
    layer.load_state_dict(state)
    return layer


def _embedded(task: Task, aligned: Path) -> Path:
    """Computes an alignment's embeddings. Only the analyses read them, so no job keeps them."""
    folder = task.scratch / aligned.name
    for device in range(task.record("features")["devices"]):
        layer, parts = stored_layer(task, aligned, device, CONSENSUS), {}
        for part in ("shared", "evaluation"):
            features = task.tensor(read_features(task, device, part))
            parts[part] = infer(layer, features).cpu().numpy()
        write_view(folder, device, **parts)
    return folder
