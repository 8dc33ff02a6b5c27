"""A user's head and tail, run in batches and checked, as features and logits."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from cefi.adapters import batches, calls, estimators, frames, modules
from cefi.adapters.calls import Model, ModelError, Outputs
from cefi.adapters.labels import labels_of
from cefi.adapters.layout import PLAIN, Layout
from cefi.adapters.tapping import Whole
from cefi.core.errors import CefiError, unknown
from cefi.core.storage import Array
from cefi.protocol.node import FLOOR

TELLING = 8  # samples, whose scores show whether they are probabilities


class AdaptedModel:
    """A trained model in two parts. `cefi.Device` describes the arguments.

    Attributes:
        wrapped: the name of the constructor that made it, and the arguments that are the model.
    """

    def __init__(
        self,
        head: Model,
        tail: Model,
        classes: Iterable[Any],
        outputs: Outputs | None,
        name: str | None,
        batch_size: int,
    ) -> None:
        self.head, self.tail, self.outputs = head, tail, outputs or "logits"
        self.classes, self.name, self.batch_size = labels_of(classes), name, batch_size
        self.wrapped: tuple[str, tuple[Any, ...]] = "parts", (head, tail)
        self._has_declared_outputs = outputs is not None
        self._choices: Model | None = None
        self._inner: Model | None = None
        self._earlier_split: Callable[[], tuple[nn.Module, nn.Module]] | None = None
        if not callable(head) or not callable(tail):
            raise CefiError("head and tail must be callable, such as `model.predict_proba`")
        if self.outputs not in ("logits", "probabilities"):
            raise CefiError(unknown("kind of outputs", self.outputs, ["logits", "probabilities"]))
        if len(set(self.class_names)) < len(self.classes) or (self.has_model and not self.classes):
            raise CefiError(f"classes must name each output once, not {self.classes}")

    def __str__(self) -> str:
        return f"device {self.name!r}" if self.name else f"the device with classes {self.classes}"

    @property
    def class_names(self) -> list[str]:
        return [str(label) for label in self.classes]

    @property
    def has_model(self) -> bool:
        return not isinstance(self.tail, estimators.Rates)

    @property
    def has_plain_head(self) -> bool:
        """Whether its features are the inputs themselves."""
        is_plain = self.head in (np.asarray, np.array, estimators.unchanged) and not self._inner
        return is_plain or isinstance(self.head, nn.Identity)

    def split_as_earlier(self, check: Callable[[], None]) -> bool:
        """Starts the tail at the last submodule, as layers before format 3 expect.

        It goes back to the present split, and gives False, if `check` then fails.
        """
        if not self._earlier_split:
            return False
        present = self.head, self.tail, self.outputs
        try:
            self.head, self.tail = self._earlier_split()
            self.outputs = modules.outputs_of(self.tail)
            check()
            self.wrapped = "from_torch", (self.wrapped[1][0], -1)
        except CefiError:
            self.head, self.tail, self.outputs = present
            return False
        return True

    def run(self, batch: Any) -> tuple[Any, Any]:
        """Gives the head's output and the tail's, as they are."""
        if isinstance(self.tail, Whole):
            features, scores = calls.call(self.tail, batch)
            return features, scores
        found = calls.call(self.head, batch)
        return found, calls.call(self.tail, found)

    def layout_for(self, shared: Any, may_use_scores: bool) -> Layout:
        """Chooses how the head's output becomes features, and checks the kind of scores."""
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
                logits = self.as_logits(scores, batches.count(batch))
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
        """Gives the shape of one sample's features."""
        if layout != PLAIN:
            return (self.features(batches.first(inputs, 2), layout=layout).shape[1],)
        found = calls.call(self.head, batches.first(inputs, 2))
        return tuple(calls.as_tensor(found).shape[1:]) or (1,)

    def _features(self, found: Any, batch: Any, layout: Layout) -> Tensor:
        if layout != PLAIN:
            found = calls.call(self._inner, found) if layout.is_unwrapped and self._inner else found
            found = calls.call(layout.numbers, found)
        features = calls.as_rows(found, batches.count(batch), f"the head of {self}")
        return features.nan_to_num(torch.nan, torch.nan, torch.nan)  # infinity counts as missing

    def _check_gaps(self, batch: Any) -> None:
        """Refuses NaN and infinity, unless the device's own model takes them."""
        try:
            self.as_logits(self.run(batch)[1], batches.count(batch))
        except CefiError as error:
            gaps = frames.columns_with_gaps(batch)
            where = f", from the columns {gaps[:10]}" if gaps else ""
            raise ModelError(
                f"{self}: {error}\nIts head also gave NaN or infinite features{where}, which may "
                "or may not be the cause."
            ) from error

    def tail_logits(self, features: Any, samples: int) -> Tensor:
        """Runs the tail alone, on `features` that are as the head gives them."""
        if isinstance(self.tail, Whole):
            raise CefiError(
                f"the model of {self} cannot be cut in two, and this method needs its tail alone. "
                "Give Device(head, tail, classes) the two parts yourself."
            )
        return self.as_logits(calls.call(self.tail, features), samples)

    def as_logits(self, scores: Any, samples: int) -> Tensor:
        """Checks what the tail has given, and turns it into logits `[N, own classes]`."""
        what = f"the tail of {self}"
        if not self.classes:
            return torch.zeros(samples, 0)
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
