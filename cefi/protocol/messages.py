"""A message: an operation, a round number and named tensors. Nothing else crosses."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor

Tensors = Mapping[str, Tensor]


@dataclass(frozen=True)
class Message:
    """All that one participant sends another in one step.

    Attributes:
        operation: what the receiver is asked to do. A reply repeats it.
        tensors: by name. The ledger counts `parameters/0.weight` under the kind `parameters`.
        read_only: a promise that nobody changes these tensors, so that one process need not copy
            them.
    """

    operation: str
    tensors: Tensors = field(default_factory=dict)
    round: int = 0
    read_only: bool = False

    def __getitem__(self, name: str) -> Tensor:
        return self.tensors[name]

    def under(self, kind: str) -> dict[str, Tensor]:
        return under(kind, self.tensors)


def as_kind(kind: str, tensors: Tensors) -> dict[str, Tensor]:
    """Several tensors of one kind, such as a model's state."""
    return {f"{kind}/{name}": value for name, value in tensors.items()}


def under(kind: str, tensors: Tensors) -> dict[str, Tensor]:
    """Undoes `as_kind`."""
    parts = ((name.partition("/"), value) for name, value in tensors.items())
    return {rest: value for (first, _, rest), value in parts if first == kind}


def from_json(value: Any) -> Tensor:
    """Names and digests cross as the bytes of their JSON."""
    text = json.dumps(value, separators=(",", ":"))
    return torch.frombuffer(bytearray(text.encode()), dtype=torch.uint8)


def to_json(tensor: Tensor) -> Any:
    return json.loads(bytes(tensor.tolist()))
