"""Trains each device's local model on its own rows; or a centralised one on all the rows."""

from torch import Tensor

from cefi.bench.stages.device_data import DeviceData
from cefi.bench.stages.task import Record, Task, settings_of
from cefi.core.registry import trains_in_half
from cefi.core.seeds import derive
from cefi.core.storage import write_arrays
from cefi.models.checkpoints import save_states
from cefi.models.local import LocalModel, train_local
from cefi.models.training import Curve, infer


def run(task: Task) -> Record:
    device_data, curves = DeviceData(task), {}
    for device in range(len(task.values["heads"])):
        if device == device_data.newcomer:
            continue
        own, checkpoint = device_data.labelled(device), f"device_{device}.npz"
        persons = device_data.persons(device_data.rows(device))
        model, curves[f"device {device}"] = train_device(
            device_data, device, own, task.values, checkpoint, persons
        )
        save_states(task.folder / f"model_{device}.npz", {"model": model.state_dict()})
    if task.kind.is_centralised:
        logits = infer(model, device_data.inputs(0, task.array("split", "evaluation")))
        answers = {"labels": logits.argmax(1), "scores": logits.double().log_softmax(1).float()}
        arrays = {name: values.cpu().numpy()[None] for name, values in answers.items()}
        write_arrays(task.folder / "answers.npz", arrays)
    return {"curves": curves}


def train_device(
    device_data: DeviceData,
    device: int,
    own: tuple[Tensor, Tensor],
    values: Record,
    checkpoint: str,
    persons: Tensor | None = None,
) -> tuple[LocalModel, Curve]:
    """Trains a model on `own` inputs and labels, by the settings `values` of a `local` job."""
    task, settings = device_data.task, settings_of(values)
    model = device_data.new_model(device, own[0], values)
    return model, train_local(
        model,
        *own,
        settings.local,
        derive(values["seed"], "local", device),
        f"device {device}'s local model",
        task.scratch / checkpoint,
        trains_in_half(values["heads"][device], settings.local.precision, task.processor.type),
        settings.augment,
        persons,
    )
