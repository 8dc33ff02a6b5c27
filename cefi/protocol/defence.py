"""Defences: what a participant takes out of its messages before they leave it.

They know nothing of a method but the names and shapes of its tensors. None is a privacy guarantee.
"""

import hashlib
import math
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from cefi.core.errors import CefiError
from cefi.core.settings import DefenceSettings
from cefi.protocol import packing
from cefi.protocol.messages import Message
from cefi.protocol.method import Part
from cefi.protocol.node import FLOOR
from cefi.protocol.transport import Handle, Round, Transport, Wrapper

ANSWERS = ("logits", "scores")


@dataclass(frozen=True)
class Defence:
    """One participant's, in a fit or in a query."""

    settings: DefenceSettings
    secret: bytes
    is_query: bool

    @classmethod
    def of(cls, part: Part, is_query: bool) -> "Defence":
        return cls(part.settings.defence, part.node.me.secret, is_query)

    @property
    def is_on(self) -> bool:
        return self.settings.is_on and (self.is_query or self.settings.in_fit)

    def serving(self, handle: Handle) -> Handle:
        """`handle`, for requests that have crossed, and with replies that are about to."""
        return lambda request: self.packed(handle(packing.unpacked(request)), is_reply=True)

    def packed(self, message: Message, is_reply: bool = False) -> Message:
        if not self.is_on:
            return message
        tensors: dict[str, Tensor] = {}
        for name, tensor in message.tensors.items():
            is_answer = name.partition("/")[0] in ANSWERS or (self.is_query and is_reply)
            is_asked = self.is_query and not is_answer
            # Names, counts and biases cross as they are.
            is_rows = tensor.dim() > 1 and (tensor.is_floating_point() or is_asked)
            if is_rows and (parts := self._parts(name, tensor.detach(), is_answer, is_asked)):
                tensors |= {f"{name}{packing.MARK}{part}": value for part, value in parts.items()}
            else:
                tensors[name] = tensor
        return replace(message, tensors=tensors)

    def _parts(self, name: str, tensor: Tensor, is_answer: bool, is_asked: bool) -> packing.Parts:
        """Nothing, where the tensor stays as it is."""
        own, columns = self.settings, tensor.shape[1:].numel()
        is_covered = own.covers in ("all", "answers" if is_answer else "embeddings")
        bits = own.bits if is_covered else 32
        is_blurred = is_covered and bool(own.clip or own.noise)
        width = min(own.width or columns, columns) if is_asked else columns
        is_hard = is_answer and own.hard_labels
        top = own.top_k if is_answer and (own.top_k or columns) < columns else None
        if bits == 32 and width == columns and not (is_blurred or is_hard or top):
            return {}
        if tensor.dtype not in packing.TYPES or not tensor.isfinite().all():
            raise CefiError(f"a defence needs finite numbers, and {name!r} holds something else")

        rows = tensor.flatten(1)[:, :width].to(torch.promote_types(tensor.dtype, torch.float32))
        exact, rows = rows, self._blurred(rows) if is_blurred else rows
        if is_hard:
            chosen = packing.places(rows.argmax(1, keepdim=True), columns)
            return chosen | {"levels": _levels(exact)} | packing.form(tensor, bits, 1)
        parts = {}
        if top:
            values, chosen_columns = rows.topk(top, 1)
            rest = (rows.sum(1, keepdim=True) - values.sum(1, keepdim=True)) / (columns - top)
            rows, parts = torch.cat([values, rest], 1), packing.places(chosen_columns, columns)
        return parts | packing.rounded(rows, bits) | packing.form(tensor, bits, rows.shape[1])

    def _blurred(self, rows: Tensor) -> Tensor:
        own, sizes = self.settings, rows.square().mean(1, keepdim=True).sqrt()
        if own.clip:
            rows, sizes = rows * (own.clip / sizes).clamp(max=1), sizes.clamp(max=own.clip)
        if not own.noise:
            return rows
        # Every peer gets the same noise for the same tensor, so that they cannot average it away.
        key = hashlib.sha256(self.secret + rows.cpu().numpy().tobytes()).digest()
        noise = np.random.default_rng(list(key)).standard_normal(rows.shape, np.float32)
        noisy = rows + own.noise * sizes * torch.from_numpy(noise).to(rows)
        # A probability must not become negative.
        return noisy.where((rows < 0).any(1, keepdim=True), noisy.clamp(min=0))


def _levels(rows: Tensor) -> Tensor:
    """What a hard label's class and all the others get: as probabilities, or else as logits."""
    are_probabilities = bool((rows >= 0).all() and (rows.sum(1) < 1.001).all())
    return rows.new_tensor([1, 0] if are_probabilities else [0, math.log(FLOOR)]).float()


class Defended(Wrapper):
    """The asker's side. The other is `Defence.serving`, and what lies between sees the parts."""

    def __init__(self, inner: Transport, defence: Defence) -> None:
        super().__init__(inner)
        self.defence = defence

    def deliver(self, sender: int, messages: Round) -> dict[int, Message]:
        distinct = {id(message): message for message in messages.values()}
        packed = {key: self.defence.packed(message) for key, message in distinct.items()}
        replies = self.inner.deliver(sender, {to: packed[id(m)] for to, m in messages.items()})
        return {peer: packing.unpacked(reply) for peer, reply in replies.items()}
