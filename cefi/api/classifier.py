"""An origin that answers alone, as a fitted scikit-learn classifier."""

import copy
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags

from cefi.adapters import frames
from cefi.adapters.labels import in_own_terms
from cefi.api.export import cooperative_inputs, export
from cefi.api.origin import Origin
from cefi.api.resolved import ResolvedMethod
from cefi.api.serving import serve
from cefi.core.errors import CefiError
from cefi.core.storage import Array
from cefi.stored.releases import Releases


class Classifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """It holds the device's model and layers, and needs no peers, no hub and no labelled data."""

    @classmethod
    def of(cls, origin: Origin, resolved: ResolvedMethod) -> Self:
        if origin.method.spec.sends_queries:
            raise CefiError(
                "under this method the peers answer each query, so no classifier can stand alone. "
                "Fit by one whose origin answers alone, such as cefi_auto."
            )
        made, about = cls(), origin.layers.metadata
        made._device, made._layers, made._resolved = (
            copy.copy(origin.device),
            origin.layers,
            resolved,
        )
        made._device.data, made._device.layers, made._device.releases = None, None, Releases()
        classes = in_own_terms(about.classes, origin.device.classes)
        is_mixed = len(set(map(type, classes))) > 1
        names = np.array([str(label) for label in classes] if is_mixed else classes)
        made._order = names.argsort()  # scikit-learn's scorers expect sorted classes
        made.classes_ = names[made._order]
        if columns := origin.device.columns or about.columns:
            made.n_features_in_ = len(columns)
            if not frames.are_numbered(columns):
                made.feature_names_in_ = np.array(columns, object)
        return made

    @cached_property
    def _origin(self) -> Origin:
        position = self._layers.metadata.position
        cluster = serve([(self._device, self._layers)], self._resolved, 0, None)
        method, peers = cluster.instances[position], cluster.peers(position)
        return Origin(self._device, self._layers, method, peers, {position: "itself"})

    def _inputs(self, inputs: Any) -> Any:
        """scikit-learn's tools, and model servers, hand over a frame's values without its names."""
        names = getattr(self, "feature_names_in_", None)
        if names is None or not isinstance(inputs, np.ndarray | list):
            return inputs
        if np.shape(inputs)[1:] != names.shape:
            raise CefiError(f"the rows must have the {len(names)} columns {list(names)[:30]}")
        return pd.DataFrame(inputs, columns=names).infer_objects()

    def predict_proba(self, X: Any) -> Array:
        found = self._origin.predict(self._inputs(X))
        probabilities: Array = found.probabilities[:, self._order]
        return probabilities

    def predict(self, X: Any) -> Array:
        found = self._origin.predict(self._inputs(X))
        return np.array(found.labels.tolist(), self.classes_.dtype)

    def fit(self, X: Any = None, y: Any = None) -> Self:
        """It changes nothing, like that of scikit-learn's `FrozenEstimator`."""
        return self

    def to_onnx(self, path: str | Path, example: Any) -> None:
        """Exports all that comes after the device's own model. `example` is a few queries."""
        export(self._origin, self._order, self._inputs(example), Path(path))

    def onnx_inputs(self, X: Any) -> dict[str, Array]:
        """What the exported graph takes for these queries, from the device's own model."""
        found = cooperative_inputs(self._origin, self._order, self._inputs(X))
        return {name: tensor.numpy() for name, tensor in found.items()}

    def __sklearn_clone__(self) -> Self:
        return self

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.sparse = True
        return tags

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in super().__getstate__().items() if name != "_origin"}
