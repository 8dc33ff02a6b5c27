"""A cell's members as library devices with scikit-learn models, trained within the job."""

import math
from collections.abc import Mapping
from functools import cached_property

import numpy as np
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler

from cefi.api.device import Device
from cefi.api.participant import DeviceParticipant
from cefi.bench.plan.estimators import WITHOUT_DATA
from cefi.bench.stages.device_data import DeviceData
from cefi.bench.stages.task import Task
from cefi.core.errors import CefiError
from cefi.core.seeds import derive
from cefi.core.storage import Array
from cefi.methods.assemble import MethodClass
from cefi.methods.catalogue import MethodRef
from cefi.protocol.cluster import LocalCluster
from cefi.protocol.method import Method
from cefi.protocol.transport import Wrap
from cefi.stored.releases import Releases

TREES = 50
TEXT_C = 10  # the usual penalty leaves a model of TF-IDF rows with little but the classes' rates


def untrained(name: str, is_text: bool, seed: int) -> Pipeline:
    imputer = SimpleImputer(keep_empty_features=True)
    head = [TfidfVectorizer()] if is_text else [imputer, StandardScaler()]
    if name == "random_forest":
        return make_pipeline(*head, RandomForestClassifier(TREES, random_state=seed % 2**32))
    return make_pipeline(*head, LogisticRegression(C=TEXT_C if is_text else 1, max_iter=500))


class EstimatorMembers:
    def __init__(self, task: Task) -> None:
        self.task, self.data = task, DeviceData(task)
        self.is_text = self.data.data["modality"] == "text"

    def inputs(self, rows: Array) -> Array:
        """Gives these samples as a table, or as texts whose words are the data set's word ids."""
        raw = self.data.raw[rows]
        if self.is_text:
            return np.array([" ".join(map(str, ids[ids > 0])) for ids in raw], object)
        return raw.reshape(len(raw), math.prod(raw.shape[1:])).astype(float)

    @cached_property
    def shared(self) -> Array | None:
        values = self.task.values
        if values["makes_up"]:
            return None
        return self.inputs(self.task.array("split", "shared")[: values["shared_limit"]])

    def device(self, position: int, rows: Array, labels: Array, run: int | None = None) -> Device:
        """Trains a member's model on these records. Each `run` has its own seed and secret."""
        name, seed = self.task.values["estimators"][position], self.task.seed
        if position == self.data.newcomer:
            return self._without_model(rows, labels, derive(seed, "newcomer's secret"))
        if len(set(labels)) < 2:
            raise CefiError(f"{name} needs two classes, and device {position} has one")
        seed, data = derive(seed, "estimator", position, str(run)), (self.inputs(rows), labels)
        model = untrained(name.removesuffix(WITHOUT_DATA), self.is_text, seed).fit(*data)
        own = None if name.endswith(WITHOUT_DATA) else data
        return Device.from_sklearn(model, data=own, secret=seed)

    def _without_model(self, rows: Array, labels: Array, secret: int) -> Device:
        if self.is_text:
            raise CefiError("a held-out site can read text only through a frozen encoder")
        data = self.inputs(rows), labels if len(labels) else None
        return Device.from_data(data, range(self.data.classes), secret=secret)

    @cached_property
    def devices(self) -> list[Device]:
        return [
            self.device(k, self.data.rows(k), self.data.labels(k).cpu().numpy())
            for k in range(len(self.task.values["estimators"]))
        ]

    def cluster(
        self, wrap: Wrap | None = None, stand_ins: Mapping[int, Device] | None = None
    ) -> LocalCluster[Method]:
        """Gives the job's method, unfitted. `stand_ins` take the places of some members."""
        task, devices = self.task, {**dict(enumerate(self.devices)), **(stand_ins or {})}
        may_use_scores = not task.settings.privacy.epsilon
        members = {
            k: DeviceParticipant(
                device.twin(_blank(device)), task.processor, self.shared, may_use_scores
            )
            for k, device in devices.items()
        }
        method = MethodClass.of(MethodRef(**task.values["method"]))
        return LocalCluster(
            lambda node: method.at(node, task.settings), members, task.seed, task.processor, wrap
        )


def _blank(device: Device) -> Releases:
    """Each fit stands for a first one, so no release is counted against a later fit."""
    return Releases(device.store.releases.secret)
