"""An origin that answers alone, as a fitted scikit-learn classifier."""

from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags

from cefi.adapters import frames
from cefi.adapters.labels import in_own_terms
from cefi.api import deployed, old_pickles
from cefi.api.deployed import Deployed
from cefi.api.export import cooperative_inputs, export
from cefi.api.origin import Origin
from cefi.core.errors import CefiError
from cefi.core.storage import Array

old_pickles.alias_moved_modules()  # every pickle of a classifier imports this module first


class Classifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """A device's model, and those of its layers that an answer needs. It asks no peer."""

    @classmethod
    def of(cls, origin: Origin) -> Self:
        if origin.method.spec.sends_queries:
            raise CefiError(
                "under this method the peers answer each query, so no classifier can stand alone. "
                "Fit by one whose origin answers alone, such as cefi_auto."
            )
        made = cls()
        made._take(Deployed.of(origin))
        return made

    def _take(self, parts: Deployed) -> None:
        self._parts, about = parts, parts.layers.metadata
        classes = in_own_terms(about.classes, parts.device.classes)
        is_mixed = len(set(map(type, classes))) > 1
        names = np.array([str(label) for label in classes] if is_mixed else classes)
        self._order = names.argsort()  # scikit-learn's scorers expect sorted classes
        self.classes_ = names[self._order]
        if columns := parts.device.columns or about.columns:
            self.n_features_in_ = len(columns)
            if not frames.are_numbered(columns):
                self.feature_names_in_ = np.array(columns, object)

    @cached_property
    def _origin(self) -> Origin:
        return self._parts.origin()

    def _inputs(self, inputs: Any) -> Any:
        """Names the columns of bare values, as scikit-learn's tools and model servers give."""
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

    def fit(self, X: Any = None, y: Any = None, *args: Any, **kwargs: Any) -> Self:
        """Changes nothing, like the `fit` of scikit-learn's `FrozenEstimator`."""
        return self

    def to_onnx(self, path: str | Path, example: Any) -> None:
        """Exports all that comes after the device's own model. `example` is a few queries."""
        export(self._origin, self._order, self._inputs(example), Path(path))

    def onnx_inputs(self, X: Any) -> dict[str, Array]:
        """Gives what the exported graph takes for these queries, from the device's own model."""
        found = cooperative_inputs(self._origin, self._order, self._inputs(X))
        return {name: tensor.numpy() for name, tensor in found.items()}

    def __sklearn_clone__(self) -> Self:
        return self

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.sparse = True
        return tags

    def __getstate__(self) -> dict[str, Any]:
        return self._parts.state()

    def __setstate__(self, state: dict[str, Any]) -> None:
        is_old = "format" not in state
        self._take(old_pickles.upgraded(state) if is_old else deployed.restored(state))
