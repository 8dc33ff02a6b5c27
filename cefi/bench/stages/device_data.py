"""Loading what one device holds: its rows, its inputs and its local model."""

import math
from functools import cached_property
from pathlib import Path
from typing import Any

from torch import Tensor, nn

from cefi.bench.stages import faults
from cefi.bench.stages.chunks import read_rows
from cefi.bench.stages.task import Task, settings_of
from cefi.core.draws import seeded
from cefi.core.storage import Array
from cefi.models.checkpoints import load_states
from cefi.models.layers import UnitLength
from cefi.models.local import LocalModel, head_builder
from cefi.protocol.node import FLOOR


class OwnClasses(nn.Module):
    """Gives each class that a device lacks the probability that the library gives it."""

    held: Tensor

    def __init__(self, held: Tensor) -> None:
        super().__init__()
        self.register_buffer("held", held)

    def forward(self, logits: Tensor) -> Tensor:
        total = logits.masked_fill(~self.held, -math.inf).logsumexp(1, keepdim=True)
        return logits.where(self.held, total + math.log(FLOOR))


class DeviceData:
    def __init__(self, task: Task) -> None:
        self.task = task
        self.data = task.record("dataset")
        self.classes = len(self.data["class_names"])

    @cached_property
    def newcomer(self) -> int | None:
        """The device of a held-out site, which has no model."""
        return None if self.task.kind.is_centralised else self.task.record("split").get("newcomer")

    @cached_property
    def raw(self) -> Array:
        return self.task.array("dataset", "inputs")

    def rows(self, device: int) -> Array:
        """The device's private rows; all the private rows for a centralised model."""
        if self.task.kind.is_centralised:
            return self.task.array("split", "private")
        return self.task.array("partition", f"device_{device}")

    def inputs(self, device: int, rows: Array) -> Tensor:
        """What the device's head takes: its frozen encoder's features, or the raw samples."""
        if self.task.kind.is_frozen:
            return self.task.tensor(read_rows(self.task.all("encode")[device], rows))
        return self.task.tensor(self.raw[rows])

    def labelled(self, device: int) -> tuple[Tensor, Tensor]:
        inputs = self.inputs(device, self.rows(device))
        return faults.inputs_of(inputs, self.fault(device)), self.labels(device)

    def labels(self, device: int) -> Tensor:
        labels = self.task.tensor(self.task.array("dataset", "labels")[self.rows(device)])
        return faults.labels_of(labels, self.classes, self.fault(device))

    def persons(self, rows: Array) -> Tensor | None:
        """Whose each of these rows is, where a person may have several."""
        if not self.data.get("has_persons"):
            return None
        return self.task.tensor(self.task.array("dataset", "persons")[rows])

    def fault(self, device: int) -> str | None:
        if self.task.kind.is_centralised:
            return None
        listed = self.task.record("partition").get("faults")
        return listed[device] if listed else None

    def new_model(self, device: int, own: Tensor, values: dict[str, Any]) -> LocalModel:
        """An untrained model, by the settings `values` of a `local` job."""
        head = head_builder(values["heads"][device], self.data["modality"])
        settings = settings_of(values).model
        with seeded(values["seed"], "local", device):
            model = LocalModel(head, own, self.classes, settings)
        if settings.unit_features:
            model.head = nn.Sequential(model.head, UnitLength())
        if settings.tail_classes == "own":
            model.tail.append(OwnClasses(self.labels(device).bincount(minlength=self.classes) > 0))
        return model

    def trained_model(self, device: int, own: Tensor, weights: Path | None = None) -> LocalModel:
        model = self.new_model(device, own, self.task.record("local")["settings"])
        weights = weights or self.task.one("local") / f"model_{device}.npz"
        model.load_state_dict(load_states(weights)["model"])
        return model.eval()
