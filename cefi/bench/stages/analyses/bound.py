"""Eq. 8-11 on the evaluation samples, for the paper's method."""

from cefi.bench.analysis.bound import measure
from cefi.bench.stages.task import Record, Task
from cefi.bench.stages.views import read_view
from cefi.methods.layer_files import layer_of
from cefi.models.checkpoints import load_states


def run(task: Task) -> Record:
    devices = range(task.record("features")["devices"])
    embeddings = [task.tensor(read_view(task.one("align"), k, "evaluation")) for k in devices]
    states = load_states(task.one("cooperate") / "layers.npz")
    return measure(embeddings, [layer_of(states[str(k)]).to(task.processor) for k in devices])
