"""Fits each device's CE layer on the shared set, and saves it with the embeddings that it gives."""

from cefi.bench.stages.task import Record, Task
from cefi.bench.stages.views import read_view, write_view
from cefi.core.imports import resolve
from cefi.methods.channel import PrivateChannel
from cefi.methods.layer_files import state_of
from cefi.models.checkpoints import save_states
from cefi.models.training import infer


def run(task: Task) -> Record:
    source, devices = task.one("features"), range(task.record("features")["devices"])
    shared = [task.tensor(read_view(source, device, "shared")) for device in devices]
    channel = PrivateChannel()
    alignment = resolve(task.values["function"])(shared, task.settings, channel, task.seed)

    for device, layer in enumerate(alignment.layers):
        save_states(task.folder / f"layer_{device}.npz", {"layer": state_of(layer)})
        evaluation = task.tensor(read_view(source, device, "evaluation"))
        write_view(
            task.folder,
            device,
            shared=infer(layer, shared[device]).cpu().numpy(),
            evaluation=infer(layer, evaluation).cpu().numpy(),
        )
    return {"ledger": channel.ledger, "curves": {"all devices": alignment.curve}}
