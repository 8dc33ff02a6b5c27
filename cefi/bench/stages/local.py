"""Trains each device's local model on its own rows, and saves its answers."""

import numpy as np

from cefi.bench.stages.devices import Holdings
from cefi.bench.stages.task import Record, Task
from cefi.core.seeds import derive
from cefi.core.storage import Array, write_arrays
from cefi.methods.channel import Channel
from cefi.models.checkpoints import save_states
from cefi.models.local import train_local
from cefi.models.training import infer


def run(task: Task) -> Record:
    holdings, devices = Holdings(task), len(task.values["heads"])
    curves = {}
    logits: dict[str, list[Array]] = {"evaluation": [], "shared": []}
    for device in range(devices):
        inputs, labels = holdings.labelled(device)
        model = holdings.new_model(device, inputs, task.values)
        # A tail over frozen features trains faster than it could be saved every epoch.
        checkpoint = None if task.all("encode") else task.scratch / f"device_{device}.npz"
        curves[f"device {device}"] = train_local(
            model,
            inputs,
            labels,
            task.settings.local,
            derive(task.seed, "local", device),
            f"device {device}'s local model",
            checkpoint,
        )
        save_states(task.folder / f"model_{device}.npz", {"model": model.state_dict()})
        for part, found in logits.items():
            answers = infer(model, holdings.inputs(device, task.array("split", part)))
            found.append(answers.cpu().numpy())
    write_arrays(task.folder / "arrays.npz", {part: np.stack(v) for part, v in logits.items()})

    # One query of the two baselines that these models serve.
    first = holdings.rows(0)[:1]
    queries = {"input": task.tensor(holdings.raw[first]), "features": holdings.inputs(0, first)}
    query_bytes = {}
    for kind, query in queries.items():
        channel = Channel()
        channel.broadcast(kind, query, devices)
        channel.gather("logits", [answers[:1]] * devices)
        query_bytes[kind] = channel.total
    return {"curves": curves, "query_bytes": query_bytes}
