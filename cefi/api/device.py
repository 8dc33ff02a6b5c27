"""One organisation's model, as a member of a federation."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from numbers import Real
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn

from cefi.adapters import batches, calls, estimators, frames, modules
from cefi.adapters.calls import Model, ModelError, Outputs
from cefi.adapters.fingerprint import Fingerprint
from cefi.adapters.labels import labels_of
from cefi.adapters.layout import PLAIN, Layout
from cefi.adapters.tapping import Whole
from cefi.core.errors import CefiError, unknown
from cefi.core.settings import PrivacySettings
from cefi.core.storage import Array
from cefi.protocol.method import union
from cefi.protocol.node import FLOOR, TENSORS
from cefi.stored.layers import Layers
from cefi.stored.releases import Releases
from cefi.stored.tensor_files import check_is_ours

TELLING = 8  # samples, whose scores show whether they are probabilities


class Device:
    """A trained model, as a `head` that gives features and a `tail` that classifies them.

    Each is a torch module or any function of a batch. Neither is ever changed or sent.

    Args:
        classes: the names of the tail's outputs, in its order. Devices are matched by these.
        outputs: whether the tail gives `logits` or `probabilities`.
        data: the device's own `(inputs, labels)` or a `DataLoader`, for methods that read them.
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
        outputs: Outputs | None = None,
        data: Any = None,
        class_counts: Mapping[Any, float] | Sequence[float] | None = None,
        tune_head: bool = False,
        name: str | None = None,
        batch_size: int = 256,
        columns: Iterable[Any] | None = None,
        public_head: bool = False,
        privacy_budget: float | None = None,
    ) -> None:
        self.public_head, self.privacy_budget = public_head, privacy_budget
        self.releases = Releases()
        self.head, self.tail, self.outputs = head, tail, outputs or "logits"
        self._has_declared_outputs = outputs is not None
        self._choices: Model | None = None
        self._inner: Model | None = None
        self._earlier_split: Callable[[], tuple[nn.Module, nn.Module]] | None = None
        self.tune_head, self.name, self.batch_size = tune_head, name, batch_size
        self.classes = labels_of(classes)
        self.data: tuple[Any, list[str]] | None = None
        if data is not None:
            inputs, labels = batches.labelled(data)
            self.data = inputs, [str(label) for label in labels_of(labels, self.classes)]
        self.columns = self._columns() if columns is None else [str(name) for name in columns]
        self.layers: Layers | None = None
        self._check()
        self.class_counts = self._counts(class_counts)

    @classmethod
    def from_sklearn(
        cls, estimator: Any, classes: Iterable[Any] | None = None, **options: Any
    ) -> Self:
        """A fitted classifier, pipeline or search. `options` are those of `Device`.

        Args:
            classes: names in place of its `classes_`. The labels of `data` may be either.
        """
        parts, known = estimators.split_estimator(estimator), labels_of(estimator.classes_)
        names = known if classes is None else labels_of(classes)
        if len(names) != len(known):
            raise CefiError(f"classes has {len(names)} names for the estimator's {known}")
        if options.get("data") is not None and classes is not None:
            inputs, given = batches.labelled(options["data"])
            labels, renamed = labels_of(given, names), dict(zip(known, names, strict=True))
            is_named = set(labels) <= set(names)
            options["data"] = inputs, labels if is_named else [renamed.get(y, y) for y in labels]
        options.setdefault("outputs", parts.outputs)
        options.setdefault("columns", estimators.columns_of(estimator))
        device = cls(parts.head, parts.tail, names, **options)
        device._choices, device._inner = parts.choices, parts.inner
        return device

    @classmethod
    def from_torch(
        cls,
        model: nn.Module,
        split_at: int | str | None = None,
        classes: Iterable[Any] | None = None,
        **options: Any,
    ) -> Self:
        """The tail starts at the submodule `split_at`, a position or a name such as "fc".

        Args:
            split_at: by default the last linear layer.
            classes: by default a Hugging Face model's own names; or the sorted labels of `data`
                if there is one for each output; or else the outputs' numbers.
        """
        model = modules.unwrapped(model)
        head, tail = modules.split_module(
            model, split_at, options.get("outputs") != "probabilities"
        )
        labels = []
        if options.get("data") is not None:
            options["data"] = batches.labelled(options["data"])
            labels = union([labels_of(options["data"][1])])
        if classes is None and (names := modules.names_of(model)) and set(labels) <= set(names):
            classes = names
        if classes is None:
            if labels and isinstance(tail, Whole):
                width = max(2, calls.call(tail, batches.first(options["data"][0], 2))[1][0].numel())
            else:
                width = modules.width_of(tail)
            classes = labels if len(labels) == width else range(width)
        device = cls(head, tail, classes, **{"outputs": modules.outputs_of(tail), **options})
        if split_at is None:
            device._earlier_split = partial(modules.split_module, model, -1)
        return device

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
        is_plain = self.head in (np.asarray, np.array, estimators.unchanged) and not self._inner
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

    @property
    def has_other_counts(self) -> bool:
        """Whether its `class_counts` are not those of its `data`."""
        stated = {name: count for name, count in self.class_counts.items() if count}
        return bool(self.data and stated != Counter(self.data[1]))

    def _columns(self) -> list[str] | None:
        reader = self.tail if self.head in (np.asarray, np.array) else self.head
        if names := estimators.columns_of(getattr(reader, "__self__", None)):
            return names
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
        if self.data and not 0 < batches.count(self.data[0]) == len(self.data[1]):
            sizes = f"{batches.count(self.data[0])} inputs and {len(self.data[1])} labels"
            raise CefiError(f"{self}: its data are {sizes}")

    def _counts(self, given: Mapping[Any, float] | Sequence[float] | None) -> dict[str, float]:
        counted = Counter(self.data[1] if self.data else self.class_names)
        union([self.classes, list(counted)])  # which names a label that is spelt otherwise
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

    def run(self, batch: Any) -> tuple[Any, Any]:
        """What the head gives, and the scores, as they are."""
        if isinstance(self.tail, Whole):
            features, scores = calls.call(self.tail, batch)
            return features, scores
        found = calls.call(self.head, batch)
        return found, calls.call(self.tail, found)

    def layout_for(self, shared: Any, may_use_scores: bool) -> Layout:
        """Before a fit. It also checks what a few queries could not show."""
        if not self._has_declared_outputs and len(self.classes) == 2:
            sample = batches.first(shared, self.batch_size)
            values = calls.as_rows(
                self.run(sample)[1], batches.count(sample), f"the tail of {self}"
            )
            is_telling = len(values) >= TELLING and values.shape[1] == 1
            if is_telling and ((values >= 0) & (values <= 1)).all():
                raise CefiError(
                    f"the tail of {self} gave only values from 0 to 1. Declare "
                    "outputs='probabilities', or outputs='logits' if they are."
                )
        inner = self._inner and partial(calls.call, self._inner)
        return Layout.of(partial(calls.call, self.head), shared, inner, may_use_scores)

    def features(self, inputs: Any, head: Model | None = None, layout: Layout = PLAIN) -> Tensor:
        """`[N, D]`, from the device's head or from `head` in its place. NaN is a missing value."""
        if layout.has_scores:
            return self.features_and_logits(inputs, layout)[0]
        head, parts = self.head if head is None else head, []
        for batch in batches.in_batches(inputs, self.batch_size):
            parts.append(self._features(calls.call(head, batch), batch, layout))
            if parts[-1].isnan().any():
                self._check_gaps(batch)
        return torch.cat(parts)

    def features_and_logits(self, inputs: Any, layout: Layout = PLAIN) -> tuple[Tensor, Tensor]:
        """`[N, D]`, and the local model's logits over its own classes."""
        parts = []
        for batch in batches.in_batches(inputs, self.batch_size):
            try:
                found, scores = self.run(batch)
                logits = self._logits(scores, batches.count(batch))
            except CefiError:
                self.features(batch, layout=layout.model_copy(update={"has_scores": False}))
                raise  # unless the features have shown the cause
            parts.append((self._features(found, batch, layout), logits))
        features, logits = (torch.cat(part) for part in zip(*parts, strict=True))
        return layout.with_scores(features, logits) if layout.has_scores else features, logits

    def choices(self, inputs: Any) -> Array | None:
        """The numbers of the classes that an estimator's own `predict` gives."""
        if not self._choices:
            return None
        found = (calls.call(self.head, b) for b in batches.in_batches(inputs, self.batch_size))
        return np.concatenate([calls.call(self._choices, features) for features in found])

    def feature_shape(self, inputs: Any, layout: Layout) -> tuple[int, ...]:
        """Of what the head gives for one sample."""
        if layout != PLAIN:
            return (self.features(batches.first(inputs, 2), layout=layout).shape[1],)
        found = calls.call(self.head, batches.first(inputs, 2))
        return tuple(calls.as_tensor(found).shape[1:]) or (1,)

    def _features(self, found: Any, batch: Any, layout: Layout) -> Tensor:
        if layout != PLAIN:
            found = calls.call(self._inner, found) if layout.is_unwrapped and self._inner else found
            found = calls.call(layout.numbers, found)
        features = calls.as_rows(found, batches.count(batch), f"the head of {self}")
        if features.isinf().any():
            raise CefiError(f"the head of {self} gave NaN or infinite features")
        return features

    def _check_gaps(self, batch: Any) -> None:
        """NaN is a missing value only if the device's own model takes it as such."""
        try:
            self._logits(self.run(batch)[1], batches.count(batch))
        except CefiError as error:
            problem = "gave NaN or infinite features, which its tail cannot answer"
            raise ModelError(f"the head of {self} {problem}: {error}") from error

    def tail_logits(self, features: Any, samples: int) -> Tensor:
        """`features` are as the head gives them."""
        if isinstance(self.tail, Whole):
            raise CefiError(
                f"the model of {self} cannot be cut in two, and this method needs its tail alone. "
                "Give Device(head, tail, classes) the two parts yourself."
            )
        return self._logits(calls.call(self.tail, features), samples)

    def _logits(self, scores: Any, samples: int) -> Tensor:
        what = f"the tail of {self}"
        values = calls.as_rows(scores, samples, what)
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
        is_telling = samples >= TELLING and len(self.classes) > 1
        if is_telling and (values >= 0).all() and ((values.sum(1) - 1).abs() < 1e-3).all():
            raise CefiError(f"{what} gave rows that sum to 1. Declare outputs='probabilities'.")
        return values

    def save(self, path: str | Path) -> None:
        """Store this device's cooperative layers, and neither its own model nor its data."""
        if not self.layers:
            raise CefiError(f"{self} has no cooperative layers yet; fit a Federation first")
        check_is_ours(Path(path))
        replace(self.layers, releases=self.releases.tensors()).save(Path(path))

    def load(self, path: str | Path) -> None:
        """Restore what `save` stored. A device that has layers takes none from another fit."""
        layers = Layers.load(Path(path))
        about = layers.metadata
        if about.own_classes != self.class_names or about.name != self.name:
            owner = f"device {about.name!r} with classes {about.own_classes}"
            raise CefiError(f"{path} holds the layers of {owner}, not of {self}")
        if self.layers and self.layers.metadata != about:
            raise CefiError(f"{path} is from a different fit or device than the layers of {self}")
        try:
            self.check_model(layers)
        except CefiError:
            if not self._is_split_as_earlier(layers):
                raise
        self.releases.take_up(layers.releases)
        self.layers = layers

    def _is_split_as_earlier(self, layers: Layers) -> bool:
        """Before format 3, a tail started at the last submodule, unless the user named another."""
        if not self._earlier_split:
            return False
        present = self.head, self.tail, self.outputs
        try:
            self.head, self.tail = self._earlier_split()
            self.outputs = modules.outputs_of(self.tail)
            self.check_model(layers)
        except CefiError:
            self.head, self.tail, self.outputs = present
            return False
        return True

    def check_model(self, layers: Layers) -> None:
        """Layers answer nonsense on any model but the one that they were fitted to."""
        if "head" in layers.states:
            self._check_tuned(layers.states["head"])
        if fingerprint := Fingerprint.of(layers.states.get(TENSORS, {})):
            self.check_against(fingerprint)

    def check_against(self, fingerprint: Fingerprint, rows: int | None = None) -> None:
        if how := fingerprint.difference(self, rows):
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
