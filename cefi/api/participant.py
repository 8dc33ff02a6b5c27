"""A user's `Device`, as the participant that a method's code sees."""

import copy
from functools import cached_property
from typing import Any

import torch
from torch import Tensor, nn

from cefi.api import calls
from cefi.api.device import Device
from cefi.core.errors import CefiError
from cefi.protocol.participant import Participant, Records


class DeviceParticipant(Participant):
    """Args:
    shared: the shared set, for a fit.
    feature_shape: of one sample, as an earlier fit saw it.
    """

    def __init__(
        self,
        device: Device,
        processor: torch.device,
        shared: Any = None,
        feature_shape: tuple[int, ...] | None = None,
    ) -> None:
        self.device, self.processor, self.shared = device, processor, shared
        self.classes, self._feature_shape = device.classes, feature_shape
        self.class_counts = torch.tensor(
            [device.class_counts.get(n, 0.0) for n in device.class_names]
        )

    @property
    def feature_shape(self) -> tuple[int, ...]:
        if self._feature_shape is None:
            self._feature_shape = self.device.feature_shape(self.shared)
        return self._feature_shape

    @cached_property
    def _shared_answer(self) -> tuple[Tensor, Tensor]:
        """Most methods need both, and the head may be slow."""
        return self.device.features_and_logits(self.shared)

    def count(self, inputs: Any) -> int:
        return calls.count(inputs)

    def features(self, inputs: Any, head: nn.Module | None = None) -> Tensor:
        if head is None and inputs is self.shared:
            return self._shared_answer[0].to(self.processor)
        if head is not None:  # a tuned copy runs where the user keeps the original
            head.to(next(self._head().parameters()).device)
        features = self.device.features(inputs, head)
        if features.shape[1] != (width := torch.Size(self.feature_shape).numel()):
            widths = f"{features.shape[1]} features, and its layers take {width}"
            raise CefiError(f"the head of {self.device} gives {widths}")
        return features.to(self.processor)

    def logits(self, inputs: Any) -> Tensor:
        is_shared = inputs is self.shared
        found = self._shared_answer if is_shared else self.device.features_and_logits(inputs)
        return found[1].to(self.processor)

    def classify(self, features: Tensor) -> Tensor:
        shaped = features.unflatten(1, self.feature_shape).cpu().numpy()
        return self.device.tail_logits(shaped, len(features)).to(self.processor)

    @cached_property
    def _records(self) -> Records:
        if not self.device.data:
            raise CefiError(
                f"this method reads each device's own labelled data, and {self.device} has none. "
                "Give it data=(inputs, labels), or use the method 'cefi_strict'."
            )
        inputs, names = self.device.data
        columns = {name: column for column, name in enumerate(self.device.class_names)}
        return Records(
            inputs, torch.tensor([columns[name] for name in names], device=self.processor)
        )

    def records(self) -> Records:
        return self._records

    def packed(self, inputs: Any) -> Tensor:
        try:
            tensor = calls.as_tensor(inputs)
        except (TypeError, ValueError) as error:
            raise CefiError(f"this method needs inputs that are numbers: {error}") from error
        return (tensor.float() if tensor.is_floating_point() else tensor).to(self.processor)

    def unpacked(self, tensor: Tensor) -> Any:
        return tensor.cpu().numpy()

    @property
    def may_tune_head(self) -> bool:
        return self.device.tune_head

    def _head(self) -> nn.Module:
        if not isinstance(self.device.head, nn.Module):
            raise CefiError("these layers hold a tuned head, so the head must be a torch module")
        return self.device.head

    def head_copy(self) -> nn.Module:
        return copy.deepcopy(self._head())

    def tail_copy(self) -> nn.Module | None:
        tail = self.device.tail
        weights = list(tail.parameters()) if isinstance(tail, nn.Module) else []
        if self.device.outputs != "logits" or {w.dtype for w in weights} != {torch.float32}:
            return None
        assert isinstance(tail, nn.Module)
        flat = nn.Sequential(nn.Unflatten(1, self.feature_shape), copy.deepcopy(tail), nn.Flatten())
        logits = calls.call(flat, torch.zeros(1, torch.Size(self.feature_shape).numel()))
        return flat.requires_grad_() if logits.shape[1] == len(self.classes) else None
