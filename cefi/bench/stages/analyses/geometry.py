"""t-SNE of one device's features, of all devices' features, and of each consensus space."""

import numpy as np

from cefi.bench.analysis.geometry import linear_cka, retrieval, tsne
from cefi.bench.stages.analyses import spaces
from cefi.bench.stages.task import Record, Task
from cefi.bench.stages.views import read_view
from cefi.core.seeds import derive


def run(task: Task) -> Record:
    settings, seed = task.settings.geometry, derive(task.seed, "geometry")
    labels = task.array("dataset", "labels")[task.array("split", "evaluation")]
    rows = np.random.default_rng(seed).permutation(len(labels))[: settings.samples]
    devices = range(task.record("features")["devices"])
    views = {
        name: [read_view(folder, device, "evaluation")[rows] for device in devices]
        for name, folder in spaces(task).items()
    }
    panels: Record = {}
    for name, seen in {"one_device": views["features"][:1], **views}.items():
        points = tsne(seen, settings.perplexity, seed).astype(float).round(1)
        panels[name] = {"points": points.tolist()}
        if len(seen) > 1:
            panels[name] |= {"retrieval": retrieval(seen), "cka": linear_cka(seen)}
    class_names = task.record("dataset")["class_names"]
    return {"labels": labels[rows].tolist(), "class_names": class_names, "panels": panels}
