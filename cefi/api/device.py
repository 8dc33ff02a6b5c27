"""One organisation's model and rows, as a member of a federation."""

import copy
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from numbers import Real
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn

from cefi.adapters import batches, calls, estimators, frames, modules
from cefi.adapters.calls import Model, Outputs
from cefi.adapters.labels import labels_of
from cefi.adapters.model import AdaptedModel
from cefi.adapters.snapshot import Snapshot
from cefi.adapters.tapping import Whole
from cefi.core.errors import CefiError, unknown
from cefi.protocol.method import union
from cefi.stored.device_store import DeviceStore
from cefi.stored.layers import Layers
from cefi.stored.releases import RELEASE_LIMIT, Releases

Labelled = tuple[Any, list[str]]


class Device(AdaptedModel):
    """A trained model, as a `head` that gives features and a `tail` that classifies them.

    Each is a torch module or any function of a batch. Neither is ever changed or sent.

    Args:
        classes: the names of the tail's outputs, in its order. Devices are matched by these.
        outputs: whether the tail gives `logits` or `probabilities`.
        data: the device's own `(inputs, labels)` or a `DataLoader`, for methods that read them.
        held_out: more such rows, on which the model was not trained. It is judged on these.
        class_counts: its training samples of each class, by name or in the order of `classes`.
            By default they are counted in `data`, or else taken as equal and like its peers'.
        columns: the order in which the head takes a data frame's columns. By default it is that of
            the estimator, of `data`, or else of the shared set.
        tune_head: let a method train a copy of the head, which must be a torch module.
        public_head: says that the head has never seen `data`, as `privacy.epsilon` needs.
        privacy_budget: the most epsilon that all its fits together may spend. By default that is
            the epsilon of the fit at hand.
        release_limit: without an epsilon, how many different messages it makes of the same records.
        secret: from which its noise follows. Give the same one to make a fit repeat, and let no
            peer know it. By default it is drawn at random.
        name: for messages, and to name the device in `predict`.

    Attributes:
        store: its layers, and its record of what it has released.
    """

    def __init__(
        self,
        head: Model,
        tail: Model,
        classes: Iterable[Any],
        *,
        outputs: Outputs | None = None,
        data: Any = None,
        held_out: Any = None,
        class_counts: Mapping[Any, float] | Sequence[float] | None = None,
        tune_head: bool = False,
        name: str | None = None,
        batch_size: int = 256,
        columns: Iterable[Any] | None = None,
        public_head: bool = False,
        privacy_budget: float | None = None,
        release_limit: float = RELEASE_LIMIT,
        secret: bytes | str | int | None = None,
    ) -> None:
        super().__init__(head, tail, classes, outputs, name, batch_size)
        self.tune_head, self.public_head = tune_head, public_head
        self.privacy_budget, self.release_limit = privacy_budget, release_limit
        self.data, self.held_out = self._labelled(data), self._labelled(held_out)
        self.unlabelled: Any = None
        self.columns = self._columns() if columns is None else [str(name) for name in columns]
        self._check_options()
        self.class_counts = self._counts(class_counts)
        self.store = DeviceStore(Releases(secret))
        self._snapshot: Snapshot | None = Snapshot(self, self.data[0] if self.data else None)

    @classmethod
    def from_sklearn(
        cls, estimator: Any, classes: Iterable[Any] | None = None, **options: Any
    ) -> Self:
        """Wraps a fitted classifier, pipeline or search. `options` are those of `Device`.

        Args:
            classes: names in place of its `classes_`. The labels of `data` may be either.
        """
        parts, known = estimators.split_estimator(estimator), labels_of(estimator.classes_)
        names = known if classes is None else labels_of(classes)
        if len(names) != len(known):
            raise CefiError(f"classes has {len(names)} names for the estimator's {known}")
        for key in ("data", "held_out"):
            if options.get(key) is not None and classes is not None:
                inputs, given = batches.labelled(options[key])
                labels, renamed = labels_of(given, names), dict(zip(known, names, strict=True))
                is_named = set(labels) <= set(names)
                options[key] = inputs, labels if is_named else [renamed.get(y, y) for y in labels]
        options.setdefault("outputs", parts.outputs)
        options.setdefault("columns", estimators.columns_of(estimator))
        device = cls(parts.head, parts.tail, names, **options)
        device._choices, device._inner = parts.choices, parts.inner
        device.wrapped = "from_sklearn", (estimator,)
        return device

    @classmethod
    def from_torch(
        cls,
        model: nn.Module,
        split_at: int | str | None = None,
        classes: Iterable[Any] | None = None,
        **options: Any,
    ) -> Self:
        """Wraps a torch classifier. `options` are those of `Device`.

        Args:
            split_at: the submodule at which the tail starts, as a position or a name such as "fc".
                By default it is the last linear layer.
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
        device.wrapped = "from_torch", (model, split_at)
        if split_at is None:
            device._earlier_split = partial(modules.split_module, model, -1)
        return device

    @classmethod
    def from_data(cls, data: Any, classes: Iterable[Any] = (), **options: Any) -> Self:
        """Makes a member of a table alone, with no model. `options` are those of `Device`.

        Args:
            data: `(inputs, labels)`. Without labels, give the inputs alone, or None for the labels.
            classes: any that its labels do not show. It learns its peers' classes in the fit.
        """
        inputs, given = batches.maybe_labelled(data)
        labels = [] if given is None else labels_of(given)
        names, counted = union([labels_of(classes), labels]), Counter(map(str, labels))
        counts = [counted[str(name)] if labels else 1 for name in names]
        tail = estimators.Rates([count / sum(counts) for count in counts])
        options.setdefault("columns", frames.columns_of(inputs))
        own = (inputs, labels) if labels else None
        device = cls(
            estimators.unchanged, tail, names, outputs="probabilities", data=own, **options
        )
        device.unlabelled = None if labels or not batches.count(inputs) else inputs
        device.wrapped = "from_data", (tail.shares,)
        return device

    @classmethod
    def of_server(cls) -> "Device":
        """Makes the device of a server, which has only the shared set."""
        return cls(nn.Identity(), nn.Identity(), ["none"], name="server")

    def save(self, path: str | Path) -> None:
        """Stores this device's cooperative layers, and neither its own model nor its data."""
        self.store.save(Path(path), self, self.privacy_budget)

    def load(self, path: str | Path) -> None:
        """Restores what `save` stored. A device that has layers takes none from another fit."""
        self.store.load(Path(path), self)

    def twin(self, releases: Releases | None = None) -> Self:
        """Gives a copy without layers. It shares the record of releases, unless given another."""
        made = copy.copy(self)
        made.store = DeviceStore(releases or self.store.releases)
        made._snapshot = None if self.layers else self._snapshot
        return made

    def forget_rows(self) -> None:
        """Drops all that it holds of its site's rows."""
        self.data = self.held_out = self.unlabelled = self._snapshot = None

    @property
    def layers(self) -> Layers | None:
        """The layers of its latest fit."""
        return self.store.latest

    @property
    def privacy_spent(self) -> tuple[float, float]:
        """The sums of the epsilons and of the deltas of all that it is known to have sent."""
        return self.store.releases.spent

    @property
    def has_public_head(self) -> bool:
        return self.public_head or self.has_plain_head

    @property
    def has_other_counts(self) -> bool:
        """Whether its `class_counts` are not those of its `data`."""
        stated = {name: count for name, count in self.class_counts.items() if count}
        return bool(self.data and stated != Counter(self.data[1]))

    @property
    def own_inputs(self) -> Any:
        """The inputs of its own site's rows, with labels or without. None if it has none."""
        return self.data[0] if self.data else self.unlabelled

    def check_as_wrapped(self) -> None:
        """Refuses a first fit of a model that has changed since it was wrapped.

        Its owner may train it further once it has been fitted, and then fit again.
        """
        if self._snapshot and not self.layers and self._snapshot.differs_from(self):
            raise CefiError(
                f"the model of {self} has changed since it was wrapped, as when one estimator is "
                "fitted again for each site. Give each device a model of its own, and wrap it "
                "once it is trained."
            )

    def numbers_of(self, labels: Iterable[str]) -> Tensor:
        """Gives the places of these class names among its own classes."""
        places = {name: place for place, name in enumerate(self.class_names)}
        return torch.tensor([places[name] for name in labels])

    def _labelled(self, data: Any) -> Labelled | None:
        if data is None:
            return None
        inputs, given = batches.labelled(data)
        labels = [str(label) for label in labels_of(given, self.classes)]
        if not 0 < batches.count(inputs) == len(labels):
            sizes = f"{batches.count(inputs)} inputs and {len(labels)} labels"
            raise CefiError(f"{self}: its data are {sizes}")
        union([self.classes, list(dict.fromkeys(labels))])  # which names a label spelt otherwise
        self._check_known(labels)
        return inputs, labels

    def _check_known(self, names: Iterable[str]) -> None:
        if stray := set(names) - set(self.class_names):
            raise CefiError(f"{self}: {unknown('class', min(stray), self.class_names)}")

    def _columns(self) -> list[str] | None:
        reader = self.tail if self.head in (np.asarray, np.array) else self.head
        if names := estimators.columns_of(getattr(reader, "__self__", None)):
            return names
        return frames.columns_of(self.data[0]) if self.data else None

    def _check_options(self) -> None:
        budget, limit = self.privacy_budget, self.release_limit
        if budget is not None and not (isinstance(budget, Real) and budget > 0):
            raise CefiError(f"privacy_budget must be a number above 0, not {budget!r}")
        if not (isinstance(limit, Real) and limit >= 1):
            raise CefiError(f"release_limit must be a number of 1 or more, not {limit!r}")
        weights = self.head.parameters() if isinstance(self.head, nn.Module) else []
        if self.tune_head and {weight.dtype for weight in weights} != {torch.float32}:
            raise CefiError(f"{self}: tune_head needs a torch module with float32 parameters")

    def _counts(self, given: Mapping[Any, float] | Sequence[float] | None) -> dict[str, float]:
        if given is None:
            counted = Counter(self.data[1] if self.data else self.class_names)
            return {name: float(count) for name, count in counted.items()}
        names = labels_of(given) if isinstance(given, Mapping) else self.classes
        values = list(given.values() if isinstance(given, Mapping) else given)
        if len(values) != len(names) or not 0 <= min(values, default=-1) <= sum(values) > 0:
            raise CefiError(f"{self}: class_counts needs a count of 0 or more for each class")
        self._check_known(map(str, names))
        return {str(name): float(value) for name, value in zip(names, values, strict=True)}
