"""The benchmark's devices as participants, out of the upstream folders."""

import copy
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import torch
from torch import Tensor, nn

from cefi.bench.stages import faults
from cefi.bench.stages.device_data import DeviceData, OwnClasses
from cefi.bench.stages.features import read_features
from cefi.bench.stages.task import Task
from cefi.core import registry
from cefi.core.errors import CefiError
from cefi.core.rows import digest_of_row
from cefi.core.storage import Array
from cefi.methods.assemble import MethodClass
from cefi.methods.catalogue import MethodRef
from cefi.models.layers import UnitLength
from cefi.models.local import LocalModel
from cefi.models.training import infer
from cefi.protocol.cluster import LocalCluster
from cefi.protocol.method import Method
from cefi.protocol.node import FLOOR, SERVER
from cefi.protocol.participant import Participant, Records, StandIns
from cefi.protocol.transport import Wrap


@dataclass(frozen=True)
class Samples:
    """Inputs, named rather than held, so that what earlier jobs made of them can be used."""

    part: Literal["shared", "evaluation", "own", "suspects"]


SHARED, EVALUATION, OWN = Samples("shared"), Samples("evaluation"), Samples("own")
SUSPECTS = Samples("suspects")  # of the membership attack, which says what rows they are


class Common:
    """What is the same for all the devices, read once."""

    def __init__(self, task: Task) -> None:
        self.task, self.device_data = task, DeviceData(task)
        self._raw: dict[Samples, Tensor] = {}

    @cached_property
    def rows(self) -> dict[Samples, Array]:
        task = self.task
        if task.kind.has_views:
            shared = task.array("features", "shared_rows")
        else:
            shared = task.array("split", "shared")[: task.values.get("shared_limit")]
        return {SHARED: shared, EVALUATION: task.array("split", "evaluation")}

    def raw(self, samples: Samples) -> Tensor:
        if samples not in self._raw:
            is_apart = samples == SHARED and self.task.kind.has_foreign_shared_set
            inputs = (
                self.task.array("shared_dataset", "inputs") if is_apart else self.device_data.raw
            )
            self._raw[samples] = self.task.tensor(inputs[self.rows[samples]])
        return self._raw[samples]

    def named(self, tensor: Tensor) -> Samples | Tensor:
        """The samples that these are, if they have come unchanged."""
        return next((name for name, raw in self._raw.items() if _same(tensor, raw)), tensor)


class StoredParticipant(Participant):
    """Its tail scores all the task's classes, which are named by their numbers."""

    def __init__(self, common: Common, position: int) -> None:
        self.common, self.position = common, position
        self.task, self.device_data = common.task, common.device_data
        self.classes, self.shared = list(range(self.device_data.classes)), SHARED
        self.modality = self.device_data.data["modality"]
        self.has_public_head = self.task.kind.is_frozen
        self.secret = f"{self.task.seed} {position}".encode()  # a simulation must be repeatable
        self.has_stored_views = self.task.kind.has_views
        self.weights: Path | None = None  # in place of those of the `local` job
        self._logits: dict[Samples, Tensor] = {}
        self._classified: tuple[Tensor, Tensor] | None = None
        if self.task.kind.has_local_models:
            local = self.task.record("local")["settings"]
            head, precision = local["heads"][position], local["local"]["precision"]
            self.takes_half = registry.trains_in_half(head, precision, self.task.processor.type)

    @cached_property
    def fault(self) -> str | None:
        return None if self.position == SERVER else self.device_data.fault(self.position)

    @cached_property
    def class_counts(self) -> Tensor:  # type: ignore[override]
        return self.records().labels.bincount(minlength=len(self.classes))

    @cached_property
    def model(self) -> LocalModel:
        return self.device_data.trained_model(self.position, self._for_head(OWN), self.weights)

    @cached_property
    def own_rows(self) -> Array:
        return self.device_data.rows(self.position)

    @cached_property
    def own_labels(self) -> Array:
        return self.device_data.labels(self.position).cpu().numpy()

    def _rows(self, samples: Samples) -> Array:
        return self.own_rows if samples == OWN else self.common.rows[samples]

    def _for_head(self, inputs: Samples | Tensor) -> Tensor:
        if not self.task.kind.is_frozen:
            return self.packed(inputs)
        if isinstance(inputs, Tensor):
            raise CefiError(
                "frozen encoders have encoded the data set's own samples, and no others"
            )
        encoded = self.device_data.inputs(self.position, self._rows(inputs))
        return faults.inputs_of(encoded, self.fault if inputs == OWN else None)

    def count(self, inputs: Any) -> int:
        return len(self._rows(inputs) if isinstance(inputs, Samples) else inputs)

    def features(self, inputs: Any, head: nn.Module | None = None) -> Tensor:
        is_viewed = isinstance(inputs, Samples) and inputs in (SHARED, EVALUATION)
        if is_viewed and self.has_stored_views and head is None:
            return self.task.tensor(read_features(self.task, self.position, inputs.part))
        return infer(self.model.head if head is None else head, self._for_head(inputs))

    def logits(self, inputs: Any) -> Tensor:
        """Kept, since under Input-sharing every origin asks the same."""
        if isinstance(inputs, Tensor):
            return infer(self.model, self._for_head(inputs))
        if inputs not in self._logits:
            self._logits[inputs] = infer(self.model.tail, self.features(inputs))
        return self._logits[inputs]

    def classify(self, features: Tensor) -> Tensor:
        if not (self._classified and _same(self._classified[0], features)):
            self._classified = features, infer(self.model.tail, features)
        return self._classified[1]

    @cached_property
    def _records(self) -> Records:
        return Records(OWN, self.task.tensor(self.own_labels))

    def records(self) -> Records:
        return self._records

    def stand_ins(self) -> StandIns | None:
        task = self.task
        if not (task.kind.has_views and task.record("shared_dataset").get("is_made_up")):
            return None
        inputs, labels, counts = (
            task.tensor(task.array("shared_dataset", f"{name}_{self.position}"))
            for name in ("stand_ins", "labels", "counts")
        )
        return StandIns(self.features(inputs) if len(labels) else inputs, labels, counts)

    def packed(self, inputs: Any) -> Tensor:
        if isinstance(inputs, Tensor):
            return inputs
        if inputs == OWN:
            raw = self.task.tensor(self.device_data.raw[self.own_rows])
            return faults.inputs_of(raw, self.fault)
        return self.common.raw(inputs)

    def digests(self, inputs: Any) -> Iterable[bytes]:
        return map(digest_of_row, self.packed(inputs).cpu().numpy())

    def unpacked(self, tensor: Tensor) -> Any:
        return self.common.named(tensor)

    @property
    def may_tune_head(self) -> bool:
        return not self.task.kind.is_frozen

    def head_copy(self) -> nn.Module:
        return copy.deepcopy(self.model.head)

    def tail_copy(self) -> nn.Module | None:
        tail = self.model.tail
        return None if isinstance(tail[-1], OwnClasses) else copy.deepcopy(tail)


class Newcomer(StoredParticipant):
    """A held-out site: a frozen encoder and its few rows, as `Device.from_data` has a table."""

    has_model = False

    def __init__(self, common: Common, position: int) -> None:
        super().__init__(common, position)
        self.has_records = bool(len(self.own_rows))

    def features(self, inputs: Any, head: nn.Module | None = None) -> Tensor:
        is_scaled = self.task.record("local")["settings"]["model"]["unit_features"]
        return infer(UnitLength() if is_scaled else nn.Identity(), self._for_head(inputs))

    def logits(self, inputs: Any) -> Tensor:
        """Gives the logarithms of its classes' rates, which are even if it has no rows."""
        counts = self.class_counts if self.has_records else torch.ones_like(self.class_counts)
        return (counts / counts.sum()).clamp(min=FLOOR).log().expand(self.count(inputs), -1)

    def classify(self, features: Tensor) -> Tensor:
        return self.logits(features)


def _same(first: Tensor, second: Tensor) -> bool:
    """NaN, which marks a missing value, equals itself."""
    if first.shape != second.shape or first.dtype != second.dtype:
        return False
    is_one = first.data_ptr() and (first.data_ptr(), first.stride()) == (
        second.data_ptr(),
        second.stride(),
    )
    return bool(is_one or torch.isclose(first, second, rtol=0, atol=0, equal_nan=True).all())


def assembled(
    task: Task, wrap: Wrap | None = None, stand_in: StoredParticipant | None = None
) -> LocalCluster[Method]:
    """The job's method, with every device of its cell. `stand_in` takes the place of one."""
    common = stand_in.common if stand_in else Common(task)
    devices = range(len(task.record("partition")["class_counts"]))
    members = {device: StoredParticipant(common, device) for device in devices}
    if (newcomer := common.device_data.newcomer) is not None:
        members[newcomer] = Newcomer(common, newcomer)
    cluster = MethodClass.of(MethodRef(**task.values["method"])).cluster(
        task.settings,
        members | ({stand_in.position: stand_in} if stand_in else {}),
        lambda: StoredParticipant(common, SERVER),
        task.seed,
        task.processor,
        wrap,
    )
    for device in (device for device in devices if members[device].fault == "inflated_counts"):
        node = cluster.nodes[device]
        node.handle = faults.inflating(node.handle)  # type: ignore[method-assign, assignment]
    return cluster
