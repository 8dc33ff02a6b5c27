"""A user's `Device`, as the participant that a method's code sees."""

import copy
import hashlib
import json
import math
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import pandas as pd
import torch
from torch import Tensor, nn

from cefi.adapters import batches, calls, column_types, fingerprint, frames
from cefi.adapters.column_ranges import ColumnRanges
from cefi.adapters.column_types import ColumnTypes
from cefi.adapters.fingerprint import Fingerprint
from cefi.adapters.layout import Layout, repeats_of_scores
from cefi.adapters.made_up.owner import TableOwner
from cefi.adapters.refitting import left_out_logits
from cefi.adapters.tapping import Whole
from cefi.api.device import Device
from cefi.core.errors import CefiError
from cefi.core.settings import PrivacySettings
from cefi.core.thinning import thinned
from cefi.protocol.messages import Tensors
from cefi.protocol.node import TENSORS
from cefi.protocol.participant import MessageForm, Participant, Records, StandIns, Unseen
from cefi.stored.layers import Layers
from cefi.stored.migrations import release_name_of_format_3

FILLING = "missing_features"
CHECKED_ROWS = 4  # of the fingerprint
PAUSE = 0.005  # seconds between two queries that are too few to train a model in
LONGEST_UNCHECKED = 0.25  # seconds


@dataclass
class Batch:
    """Inputs that keep what the device's model made of them, since the head may be slow.

    Attributes:
        with_logits: whether the tail will be wanted too.
    """

    inputs: Any
    with_logits: bool = False
    features: Tensor | None = None
    logits: Tensor | None = None


class DeviceParticipant(Participant):
    """Runs a device's model for a method, and keeps its outputs for the shared set and own rows.

    Args:
        shared: the shared set, for a fit.
        may_use_scores: whether its model's scores may count among its features.

    Attributes:
        columns: of the shared set, if it is a frame. Packed inputs follow that order.
    """

    def __init__(
        self,
        device: Device,
        processor: torch.device,
        shared: Any = None,
        may_use_scores: bool = False,
    ) -> None:
        self.device, self.processor = device, processor
        self.classes, self._may_use_scores = device.classes, may_use_scores
        self._fingerprint: Fingerprint | None = None
        self._checked_at = self._answered_at = -math.inf
        self.class_counts = torch.tensor(
            [device.class_counts.get(n, 0.0) for n in device.class_names]
        )
        head = getattr(device.head, "__self__", device.head)
        self.has_learnt_features = isinstance(head, nn.Module) and bool(list(head.parameters()))
        self.has_public_head, self.has_records = device.has_public_head, bool(device.data)
        self.has_model, self.secret = device.has_model, device.store.releases.secret
        self._own = Batch(device.data[0]) if device.data else None
        typed = device.own_inputs if device.own_inputs is not None else shared
        self.types = ColumnTypes.fit(device, frames.arranged(typed, device.columns))
        self._share(shared)

    def _share(self, shared: Any) -> None:
        self.shared, self.columns = shared, frames.columns_of(shared)
        self._shared = Batch(shared, with_logits=True)

    @cached_property
    def _table(self) -> TableOwner:
        device, own = self.device, self.device.own_inputs
        labels = self.records().labels.cpu().numpy() if self.has_records else None
        arranged = None if own is None else self.arranged(own)
        return TableOwner(arranged, labels, self.secret, device, whole=own)

    def are_many_persons(self, rows: Tensor) -> bool:
        return self._table.are_many_persons(rows.cpu().numpy())

    def match_units(self, may_convert: bool) -> None:
        self._share(self._table.in_own_units(self.shared, may_convert))

    def make_up(self, most: int, noise: float) -> Tensors:
        rows = self._table.make_up(most, noise)
        if summary := self._table.summary:
            self.disclose(self._table.digest(), summary.digest)
        return rows

    def adopt(self, parts: Sequence[Tensors]) -> None:
        self._share(self._table.adopt(parts, self.device.columns))
        try:
            self.seen(self.shared)
        except calls.ModelError:  # it may take no category but its own site's
            if self.device.own_inputs is None:
                raise
            self._share(self._table.with_own_words())

    def stand_ins(self) -> StandIns | None:
        if not self._table.has_adopted:
            return None
        inputs, labels, counts = self._table.stand_ins(len(self.classes))
        features = self.features(inputs) if len(labels) else self.features(self.shared)[:0]
        return StandIns(
            features, *(torch.tensor(v, device=self.processor) for v in (labels, counts))
        )

    def digests(self, inputs: Any) -> Iterable[bytes]:
        return batches.digests(self.arranged(inputs))

    def release(
        self, form: MessageForm, privacy: PrivacySettings, draw: Callable[[], Tensors]
    ) -> Tensors:
        shaping = {name: form.options[name] for name in form.shaping}
        name = json.dumps([form.kind, shaping, privacy.epsilon, privacy.delta], sort_keys=True)
        names, made_from = (name, release_name_of_format_3(form, privacy)), self.digest()
        keys = [hashlib.sha256(name.encode() + made_from).hexdigest() for name in names]
        return self.device.store.releases.once(keys, privacy, self.device.privacy_budget, draw)

    def disclose(self, records: bytes, release: bytes) -> None:
        try:
            self.device.store.releases.count(records, release, self.device.release_limit)
        except CefiError as error:
            raise CefiError(f"device {self.device.name or 'without a name'}: {error}") from error

    def records_mark(self) -> str | None:
        """Gives a text that changes with its records, and tells nothing without its secret."""
        if not self.has_records:
            return None
        return hashlib.sha256(self.secret + self.digest_of_records()).hexdigest()

    def unseen(self) -> Unseen | None:
        return self._unseen

    @cached_property
    def _unseen(self) -> Unseen | None:
        device = self.device
        if device.held_out:
            inputs, labels = device.held_out[0], device.numbers_of(device.held_out[1])
            return Unseen(inputs, labels.to(self.processor), self.logits(inputs), False)
        if not device.data:
            return None
        records = self.records()
        logits = left_out_logits(device, self.arranged(records.inputs), records.labels)
        if logits is None:
            return None
        return Unseen(records.inputs, records.labels, logits.to(self.processor), True)

    def view_of_records(self, rows: Tensor) -> tuple[Tensor, Tensor]:
        """It runs the model on these rows alone, since the head may be slow."""
        batch = Batch(batches.picked(self.records().inputs, rows.tolist()), with_logits=True)
        return self.features(batch), self.logits(batch)

    def is_blank(self, inputs: Any) -> Tensor:
        batch = self.seen(inputs)
        assert batch.features is not None
        is_blank = batch.features.isnan().all(1).numpy()
        return torch.from_numpy(is_blank | frames.is_blank(self.arranged(batch.inputs)))

    @cached_property
    def layout(self) -> Layout:
        return self.device.layout_for(self.arranged(self.shared), self._may_use_scores)

    @property
    def score_columns(self) -> int:
        classes = len(self.classes)
        return classes * repeats_of_scores(classes) if self.layout.has_scores else 0

    @cached_property
    def feature_shape(self) -> tuple[int, ...]:
        return self.device.feature_shape(self.arranged(self.shared), self.layout)

    @contextmanager
    def answering(self, queries: int) -> Iterator[None]:
        """Refuses a model that has changed since the fit. Single rows in a run share a check."""
        now = time.monotonic()
        is_fresh = now - self._answered_at < PAUSE and now - self._checked_at < LONGEST_UNCHECKED
        if self._fingerprint and (queries > 1 or not is_fresh):
            self._fingerprint.check(self.device, CHECKED_ROWS)
            self._checked_at = time.monotonic()
        yield
        self._answered_at = time.monotonic() if queries == 1 else -math.inf

    def extra_state(self) -> dict[str, Tensor]:
        """Gives what it needs beside a method's layers, once the shared set is gone."""
        kept = fingerprint.take(self.device, self.arranged(self.shared))
        kept |= self.types.tensors()
        seen = [part for part in (self.shared, self.device.own_inputs) if part is not None]
        if ranges := ColumnRanges.fit(*map(self.arranged, seen)):
            kept |= ranges.tensors()
        return kept | ({} if self._shared.features is None else {FILLING: self.filling})

    def resume(self, layers: Layers) -> None:
        about, kept = layers.metadata, layers.states.get(TENSORS, {})
        self.columns, self.feature_shape = about.columns, about.feature_shape
        self.layout, self._fingerprint = about.layout, Fingerprint.of(kept)
        if column_types.KIND in kept:
            self.types = ColumnTypes.of(kept)
        if FILLING in kept:
            self.filling = kept[FILLING]

    @cached_property
    def filling(self) -> Tensor:
        """`[D]`, what stands for a missing feature: its median in the shared set."""
        if self.shared is None:
            raise CefiError(f"the layers of {self.device} take no missing values; fit them again")
        features = self.seen(self.shared).features
        assert features is not None
        return thinned(features).nanmedian(0).values.nan_to_num()

    def arranged(self, inputs: Any) -> Any:
        """Puts a frame's columns in the order, and of the types, that the device's head takes."""
        own = self.device.columns
        if own and self.columns and frames.are_numbered(own) and not {*own} & {*self.columns}:
            own = None  # it knows no names, and takes the shared set's order
        return self.types.restored(frames.arranged(inputs, own or self.columns))

    def seen(self, inputs: Any, with_logits: bool = False) -> Batch:
        """`inputs`, with their features, in which missing values are still NaN."""
        kept = (batch for batch in (self._shared, self._own) if batch and inputs is batch.inputs)
        batch = next(kept, inputs)
        batch = batch if isinstance(batch, Batch) else Batch(batch)
        if batch.features is not None and not (with_logits and batch.logits is None):
            return batch
        arranged = self.arranged(batch.inputs)
        try:
            if with_logits or batch.with_logits:
                batch.features, batch.logits = self.device.features_and_logits(
                    arranged, self.layout
                )
            else:
                batch.features = self.device.features(arranged, layout=self.layout)
            self._check_width(batch.features)
        except Exception as error:
            if absent := frames.lacking(arranged, self.device.columns or self.columns):
                raise CefiError(f"the frame lacks the columns {absent}") from error
            raise
        return batch

    def _check_width(self, features: Tensor) -> None:
        if features.shape[1] != (width := torch.Size(self.feature_shape).numel()):
            widths = f"{features.shape[1]} features, and its layers take {width}"
            raise CefiError(f"the head of {self.device} gives {widths}")

    def count(self, inputs: Any) -> int:
        return batches.count(inputs.inputs if isinstance(inputs, Batch) else inputs)

    def features(self, inputs: Any, head: nn.Module | None = None) -> Tensor:
        if head is None:
            features = self.seen(inputs).features
            assert features is not None
        else:  # a tuned copy runs where the user keeps the original
            head.to(next(self._head().parameters()).device)
            features = self.device.features(self.packed(inputs), head)
            self._check_width(features)
        if (gaps := features.isnan()).any():
            features = torch.where(gaps, self.filling, features)
        return features.to(self.processor)

    def logits(self, inputs: Any) -> Tensor:
        logits = self.seen(inputs, with_logits=True).logits
        assert logits is not None
        return logits.to(self.processor)

    def classify(self, features: Tensor) -> Tensor:
        if self.layout != Layout():
            raise CefiError(f"this method needs plain numbers from the head of {self.device}")
        shaped = features.unflatten(1, self.feature_shape).cpu().numpy()
        return self.device.tail_logits(shaped, len(features)).to(self.processor)

    @cached_property
    def _records(self) -> Records:
        if not self.device.data:
            raise CefiError(
                f"this method reads each device's own labelled data, and {self.device} has none. "
                "Give it data=(inputs, labels), or use the method 'cefi_auto'."
            )
        inputs, names = self.device.data
        return Records(inputs, self.device.numbers_of(names).to(self.processor))

    def records(self) -> Records:
        return self._records

    def packed(self, inputs: Any) -> Tensor:
        inputs = inputs.inputs if isinstance(inputs, Batch) else inputs
        inputs = frames.arranged(inputs, self.columns)
        if absent := frames.lacking(inputs, self.columns):
            raise CefiError(f"the frame lacks the columns {absent}")
        try:
            tensor = calls.as_tensor(inputs)
        except (TypeError, ValueError) as error:
            raise CefiError(f"this method needs inputs that are numbers: {error}") from error
        return (tensor.float() if tensor.is_floating_point() else tensor).to(self.processor)

    def unpacked(self, tensor: Tensor) -> Any:
        array = tensor.cpu().numpy()
        return pd.DataFrame(array, columns=self.columns) if self.columns else array

    @property
    def may_tune_head(self) -> bool:
        return self.device.tune_head

    def _head(self) -> nn.Module:
        if not isinstance(self.device.head, nn.Module):
            raise CefiError("these layers hold a tuned head, so the head must be a torch module")
        return self.device.head

    def head_copy(self) -> nn.Module:
        head, order = copy.deepcopy(self._head()), None
        if self.columns and self.device.columns and {*self.device.columns} <= {*self.columns}:
            places = [self.columns.index(name) for name in self.device.columns]
            order = torch.tensor(places, device=self.processor)
        head.register_forward_pre_hook(partial(_unpack, order, self._takes_floats()))
        return head

    def _takes_floats(self) -> bool:
        """Whether packed integers must become floats. Outside a fit, `calls.call` sees to that."""
        if self.shared is None:
            return False
        try:
            calls.call(lambda batch: self._head()(batch), self._example())
        except calls.ModelError:
            return True
        return False

    def _example(self) -> Tensor:
        example = calls.as_tensor(self.arranged(batches.first(self.shared, 2)))
        return example.to(next(self._head().parameters()).device)

    def tail_copy(self) -> nn.Module | None:
        tail = self.device.tail
        weights = list(tail.parameters()) if isinstance(tail, nn.Module) else []
        is_whole = isinstance(tail, Whole | torch.jit.ScriptModule)
        if (
            is_whole
            or self.device.outputs != "logits"
            or {w.dtype for w in weights} != {torch.float32}
        ):
            return None
        assert isinstance(tail, nn.Module)
        flat = nn.Sequential(nn.Unflatten(1, self.feature_shape), copy.deepcopy(tail), nn.Flatten())
        logits = calls.call(flat, torch.zeros(1, torch.Size(self.feature_shape).numel()))
        return flat.requires_grad_() if logits.shape[1] == len(self.classes) else None


def _unpack(order: Tensor | None, as_floats: bool, _: nn.Module, inputs: tuple[Tensor]) -> Tensor:
    packed = inputs[0] if order is None else inputs[0][:, order.to(inputs[0].device)]
    return packed.float() if as_floats else packed
