"""Eq. 8-11 on the evaluation samples, for a method with CE and CO layers."""

from cefi.bench.analysis.bound import measure
from cefi.bench.stages.analyses import spaces, stored_layer
from cefi.bench.stages.task import Record, Task
from cefi.bench.stages.views import read_view


def run(task: Task) -> Record:
    devices = range(task.record("features")["devices"])
    folder = spaces(task)[task.values["spaces"][0]]
    embeddings = [task.tensor(read_view(folder, device, "evaluation")) for device in devices]
    layers = [stored_layer(task, task.one("cooperate"), device, "output") for device in devices]
    return measure(embeddings, layers)
