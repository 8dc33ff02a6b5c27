"""Eq. 8-11 on the evaluation samples, for a method with CE and CO layers."""

from cefi.bench.analysis.bound import measure
from cefi.bench.stages.task import Record, Task
from cefi.bench.stages.views import read_view
from cefi.methods.common.stored_layers import blank_for
from cefi.models.checkpoints import load_states


def run(task: Task) -> Record:
    devices = range(task.record("features")["devices"])
    embeddings = [task.tensor(read_view(task.one("spaces"), k, "evaluation")) for k in devices]
    layers = []
    for device in devices:
        state = load_states(task.one("cooperate") / f"layers_{device}.npz")["output"]
        layers.append(blank_for(state).to(task.processor))
        layers[-1].load_state_dict(state)
    return measure(embeddings, layers)
