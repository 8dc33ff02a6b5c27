"""The victim of the membership attack, trained anew for each run on that run's records."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from cefi.bench.stages.device_data import DeviceData
from cefi.bench.stages.local import train_device
from cefi.bench.stages.participants import Common, StoredParticipant
from cefi.bench.stages.task import Record, Task
from cefi.core.errors import CefiError
from cefi.core.seeds import derive
from cefi.core.storage import Array, read_arrays, write_arrays
from cefi.models.checkpoints import save_states
from cefi.privacy.membership import membership_masks

FEWEST = 10


@dataclass(frozen=True)
class ShadowRecords:
    """The victim's `rows` and `labels`. `is_in` says which runs have each of the first of them."""

    rows: Array
    labels: Array
    is_in: Array

    @classmethod
    def read(cls, folder: Path) -> "ShadowRecords":
        return cls(**read_arrays(folder / "arrays.npz"))

    def held(self, run: int) -> Array:
        return np.pad(self.is_in[run], (0, len(self.rows) - self.is_in.shape[1]), constant_values=1)


def run(task: Task) -> Record:
    device_data, settings = DeviceData(task), task.settings.attack
    records = _drawn(task, device_data)
    write_arrays(task.folder / "arrays.npz", vars(records))
    for number in range(settings.shadows) if task.kind.has_local_models else ():
        # The attacker does not know the victim's first weights.
        values = {**task.record("local")["settings"], "seed": derive(task.seed, "shadow", number)}
        rows, labels = (
            records.rows[records.held(number)],
            task.tensor(records.labels[records.held(number)]),
        )
        own = device_data.inputs(settings.victim, rows), labels
        model, _ = train_device(device_data, settings.victim, own, values, f"shadow_{number}.npz")
        save_states(task.folder / f"model_{number}.npz", {"model": model.state_dict()})
    return {}


def _drawn(task: Task, device_data: DeviceData) -> ShadowRecords:
    settings, rng = task.settings.attack, np.random.default_rng(derive(task.seed, "suspects"))
    rows = rng.permutation(device_data.rows(settings.victim))
    labels, planted = task.array("dataset", "labels")[rows], settings.planted
    if min(len(rows), planted or FEWEST) < FEWEST or planted > len(rows):
        raise CefiError(
            f"the membership attack needs at least {FEWEST} records, and no more planted ones than "
            f"the victim's {len(rows)}"
        )
    # A planted record has a wrong label, so that nothing but its presence explains its trace.
    classes = np.unique(labels) if len(set(labels)) > 1 else np.arange(device_data.classes)
    steps = rng.integers(1, len(classes), planted)
    labels[:planted] = classes[(classes.searchsorted(labels[:planted]) + steps) % len(classes)]
    suspects = planted or min(settings.candidates, len(rows))
    return ShadowRecords(
        rows, labels, membership_masks(settings.shadows, suspects, derive(task.seed, "lots"))
    )


class Shadow(StoredParticipant):
    def __init__(self, common: Common, position: int, records: ShadowRecords, number: int) -> None:
        super().__init__(common, position)
        held = records.held(number)
        self.own_rows, self.own_labels = records.rows[held], records.labels[held]
        self.weights = self.task.one("shadows") / f"model_{number}.npz"
        self.has_stored_views = self.has_stored_views and self.has_public_head
