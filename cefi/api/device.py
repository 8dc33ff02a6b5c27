"""One organisation's model, as a member of a federation."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from numbers import Real
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn

from cefi.api import calls, fingerprint, frames, splitting
from cefi.api.calls import Model
from cefi.api.layers import Layers
from cefi.api.releases import Releases
from cefi.api.splitting import Outputs
from cefi.core.errors import CefiError, unknown
from cefi.core.settings import PrivacySettings
from cefi.protocol.method import union
from cefi.protocol.node import FLOOR, TENSORS
from cefi.protocol.participant import Label


def labels_of(values: Iterable[Any]) -> list[Label]:
    """Plain strings and integers, out of numpy's, torch's and pandas'."""
    plain = (value.item() if hasattr(value, "item") else value for value in values)
    whole = (int(v) if isinstance(v, float) and v.is_integer() else v for v in plain)
    return [value if isinstance(value, int) else str(value) for value in whole]


class Device:
    """A trained model, as a `head` that gives features and a `tail` that classifies them.

    Each is a torch module or any function of a batch. Neither is ever changed or sent.

    Args:
        classes: the names of the tail's outputs, in its order. Devices are matched by these.
        outputs: whether the tail gives `logits` or `probabilities`.
        data: the device's own `(inputs, labels)`, for methods that read them again.
        class_counts: its training samples of each class, by name or in the order of `classes`.
            By default they are counted in `data`, or else taken as equal and like its peers'.
        columns: the order in which the head takes a data frame's columns. By default it is that of
            the estimator, of `data`, or else of the shared set.
        tune_head: let a method train a copy of the head, which must be a torch module.
        public_head: says that the head has never seen `data`, as `privacy.epsilon` needs.
        privacy_budget: the most epsilon that all its fits together may spend. By default that is
            the epsilon of the fit at hand.
        name: for messages, and to name the device in `predict`.
    """

    def __init__(
        self,
        head: Model,
        tail: Model,
        classes: Iterable[Any],
        *,
        outputs: Outputs = "logits",
        data: tuple[Any, Iterable[Any]] | None = None,
        class_counts: Mapping[Any, float] | Sequence[float] | None = None,
        tune_head: bool = False,
        name: str | None = None,
        batch_size: int = 256,
        columns: Iterable[str] | None = None,
        public_head: bool = False,
        privacy_budget: float | None = None,
    ) -> None:
        self.public_head, self.privacy_budget = public_head, privacy_budget
        self.releases = Releases()
        self.head, self.tail, self.outputs = head, tail, outputs
        self.tune_head, self.name, self.batch_size = tune_head, name, batch_size
        self.classes = labels_of(classes)
        self.data = None if data is None else (data[0], [str(y) for y in labels_of(data[1])])
        self.columns = self._columns() if columns is None else list(columns)
        self.layers: Layers | None = None
        self._check()
        self.class_counts = self._counts(class_counts)

    @classmethod
    def from_sklearn(cls, estimator: Any, **options: Any) -> Self:
        """A fitted classifier, pipeline or search. `options` are those of `Device`."""
        head, tail, outputs = splitting.split_estimator(estimator)
        options.setdefault("outputs", outputs)
        options.setdefault("columns", getattr(estimator, "feature_names_in_", None))
        return cls(head, tail, estimator.classes_, **options)

    @classmethod
    def from_torch(
        cls,
        model: nn.Module,
        split_at: int | str = -1,
        classes: Iterable[Any] | None = None,
        **options: Any,
    ) -> Self:
        """The tail starts at the submodule `split_at`, a position or a name such as "fc".

        Args:
            classes: by default the sorted labels of `data` if there is one for each output, or
                else the outputs' numbers.
        """
        head, tail = splitting.split_module(model, split_at)
        if classes is None:
            labels = union([labels_of(options["data"][1])]) if options.get("data") else []
            width = splitting.width_of(tail)
            classes = labels if len(labels) == width else range(width)
        options.setdefault("outputs", splitting.outputs_of(tail))
        return cls(head, tail, classes, **options)

    @classmethod
    def without_model(cls) -> "Device":
        """A server, which has only the shared set."""
        return cls(nn.Identity(), nn.Identity(), ["none"], name="server")

    def __str__(self) -> str:
        return f"device {self.name!r}" if self.name else f"the device with classes {self.classes}"

    @property
    def class_names(self) -> list[str]:
        return [str(label) for label in self.classes]

    @property
    def privacy_spent(self) -> tuple[float, float]:
        """The sums of the epsilons and of the deltas of all that it is known to have sent."""
        return self.releases.spent

    @property
    def has_public_head(self) -> bool:
        is_plain = self.head in (np.asarray, np.array, splitting.unchanged)
        return self.public_head or is_plain or isinstance(self.head, nn.Identity)

    def check_privacy(self, privacy: PrivacySettings) -> None:
        """Before a fit in which it would send anything. A leader may read these errors."""
        if not privacy.epsilon:
            self.releases.check(privacy, self.privacy_budget)
        elif not self.data:
            raise CefiError(
                "no epsilon covers a model's scores, and it has no data. "
                "Give it data=(inputs, labels)."
            )
        elif not self.has_public_head:
            raise CefiError(
                "its head may have seen its private data, as a pipeline's fitted scaler has, and "
                "then privacy.epsilon guarantees nothing. Make the whole model the tail: "
                "Device(np.asarray, model.predict_proba, model.classes_, outputs='probabilities'). "
                "If the head has never seen those data, say public_head=True."
            )

    def _columns(self) -> list[str] | None:
        reader = self.tail if self.head in (np.asarray, np.array) else self.head
        names = getattr(getattr(reader, "__self__", None), "feature_names_in_", None)
        if names is not None:
            return list(names)
        return frames.columns_of(self.data[0]) if self.data else None

    def _check(self) -> None:
        if not callable(self.head) or not callable(self.tail):
            raise CefiError("head and tail must be callable, such as `model.predict_proba`")
        if self.outputs not in ("logits", "probabilities"):
            raise CefiError(unknown("kind of outputs", self.outputs, ["logits", "probabilities"]))
        if not self.classes or len(set(self.class_names)) < len(self.classes):
            raise CefiError(f"classes must name each output once, not {self.classes}")
        budget = self.privacy_budget
        if budget is not None and not (isinstance(budget, Real) and budget > 0):
            raise CefiError(f"privacy_budget must be a number above 0, not {budget!r}")
        weights = self.head.parameters() if isinstance(self.head, nn.Module) else []
        if self.tune_head and {weight.dtype for weight in weights} != {torch.float32}:
            raise CefiError(f"{self}: tune_head needs a torch module with float32 parameters")
        if self.data and not 0 < calls.count(self.data[0]) == len(self.data[1]):
            sizes = f"{calls.count(self.data[0])} inputs and {len(self.data[1])} labels"
            raise CefiError(f"{self}: its data are {sizes}")

    def _counts(self, given: Mapping[Any, float] | Sequence[float] | None) -> dict[str, float]:
        counted = Counter(self.data[1] if self.data else self.class_names)
        if given is None:
            counts = {name: float(count) for name, count in counted.items()}
        else:
            names = labels_of(given) if isinstance(given, Mapping) else self.classes
            values = list(given.values() if isinstance(given, Mapping) else given)
            if len(values) != len(names) or not 0 <= min(values, default=-1) <= sum(values) > 0:
                raise CefiError(f"{self}: class_counts needs a count of 0 or more for each class")
            counts = {str(name): float(value) for name, value in zip(names, values, strict=True)}
        if stray := (counts.keys() | counted.keys()) - set(self.class_names):
            raise CefiError(f"{self}: {unknown('class', min(stray), self.class_names)}")
        return counts

    def features(self, inputs: Any, head: Model | None = None) -> Tensor:
        """`[N, D]`, from the device's head or from `head` in its place. NaN is a missing value."""
        batches = calls.in_batches(inputs, self.batch_size)
        head = self.head if head is None else head
        return torch.cat([self._features(calls.call(head, batch), batch) for batch in batches])

    def features_and_logits(self, inputs: Any) -> tuple[Tensor, Tensor]:
        """`[N, D]`, and the local model's logits over its own classes."""
        features, logits = [], []
        for batch in calls.in_batches(inputs, self.batch_size):
            found = calls.call(self.head, batch)
            features.append(self._features(found, batch))
            logits.append(self.tail_logits(found, calls.count(batch)))
        return torch.cat(features), torch.cat(logits)

    def feature_shape(self, inputs: Any) -> tuple[int, ...]:
        """Of what the head gives for one sample."""
        found = calls.call(self.head, calls.first(inputs, 2))
        return tuple(calls.as_tensor(found).shape[1:]) or (1,)

    def _features(self, found: Any, batch: Any) -> Tensor:
        features = calls.as_rows(found, calls.count(batch), f"the head of {self}")
        if features.isinf().any():
            raise CefiError(f"the head of {self} gave NaN or infinite features")
        if features.isnan().any():  # missing values, if the device's own model takes them as such
            try:
                self.tail_logits(found, len(features))
            except ValueError as error:
                problem = "gave NaN or infinite features, which its tail cannot answer"
                raise CefiError(f"the head of {self} {problem}: {error}") from error
        return features

    def tail_logits(self, features: Any, samples: int) -> Tensor:
        """`features` are as the head gives them."""
        what = f"the tail of {self}"
        values = calls.as_rows(calls.call(self.tail, features), samples, what)
        # A binary model scores its second class.
        if values.shape[1] == 1 and len(self.classes) == 2:
            first = 1 - values if self.outputs == "probabilities" else torch.zeros_like(values)
            values = torch.cat([first, values], dim=1)
        if values.shape[1] != len(self.classes):
            raise CefiError(f"{what} gave {values.shape[1]} scores for {len(self.classes)} classes")
        if self.outputs == "probabilities":
            if not ((values >= 0) & (values <= 1 + 1e-3)).all():
                raise CefiError(f"{what} gave values outside 0 to 1. Are they outputs='logits'?")
            return values.clamp(min=FLOOR).log()
        if not values.amax(1).isfinite().all():
            raise CefiError(f"{what} gave NaN or infinite logits")
        is_telling = samples >= 8 and len(self.classes) > 1
        if is_telling and (values >= 0).all() and ((values.sum(1) - 1).abs() < 1e-3).all():
            raise CefiError(f"{what} gave rows that sum to 1. Declare outputs='probabilities'.")
        return values

    def save(self, path: str | Path) -> None:
        """Store this device's cooperative layers, and neither its own model nor its data."""
        if not self.layers:
            raise CefiError(f"{self} has no cooperative layers yet; fit a Federation first")
        replace(self.layers, releases=self.releases.tensors()).save(Path(path))

    def load(self, path: str | Path) -> None:
        """Restore what `save` stored. A device that has layers takes none from another fit."""
        layers = Layers.load(Path(path))
        about = layers.about
        if about.own_classes != self.class_names or about.name != self.name:
            owner = f"device {about.name!r} with classes {about.own_classes}"
            raise CefiError(f"{path} holds the layers of {owner}, not of {self}")
        if self.layers and self.layers.about != about:
            raise CefiError(f"{path} is from a different fit or device than the layers of {self}")
        self.check_model(layers)
        self.releases.take_up(layers.releases)
        self.layers = layers

    def check_model(self, layers: Layers) -> None:
        """Layers answer nonsense on any model but the one that they were fitted to."""
        if "head" in layers.states:
            self._check_tuned(layers.states["head"])
        if how := fingerprint.difference(self.head, self.tail, layers.states.get(TENSORS, {})):
            raise CefiError(
                f"these layers were fitted to another model than that of {self}: {how}. "
                "A retrained model needs a new fit."
            )

    def _check_tuned(self, state: Mapping[str, Tensor]) -> None:
        if not isinstance(self.head, nn.Module):
            raise CefiError("these layers hold a tuned head, so the head must be a torch module")
        ours, theirs = ({k: v.shape for k, v in s.items()} for s in (self.head.state_dict(), state))
        if ours != theirs:
            raise CefiError(f"these layers hold a tuned copy of another head than that of {self}")
