"""A torch model that cannot be cut in two. It runs whole, and a hook reads its features."""

import threading
from collections.abc import Mapping
from contextlib import ExitStack
from typing import Any

import torch
from torch import Tensor, nn

from cefi.core.errors import CefiError

LAST_LAYERS = (nn.Linear, nn.Conv1d, nn.Conv2d, nn.Conv3d)
_hooking = threading.Lock()


class Tapped(nn.Module):
    """Gives the features. They are the input of the submodule `name`, or of the last layer."""

    def __init__(self, model: nn.Module, name: str | None, gives_logits: bool = True) -> None:
        super().__init__()
        self.model, self.name, self.gives_logits = model, name, gives_logits

    def forward(self, *inputs: Any, **named: Any) -> Any:
        return self.both(*inputs, **named)[0]

    def both(self, *inputs: Any, **named: Any) -> tuple[Tensor, Tensor]:
        """The features, and the scores."""
        thread, seen = threading.get_ident(), dict[int, tuple[Tensor, Tensor]]()

        def note(layer: nn.Module, given: tuple[Any, ...], found: Any) -> None:
            if threading.get_ident() == thread and given and isinstance(given[0], Tensor):
                found = _tensors(found)[0]
                width = getattr(layer, "out_channels", found.shape[-1] if found.dim() else 1)
                seen.pop(width, None)
                seen[width] = given[0], found

        with ExitStack() as stack:
            with _hooking:
                for layer in self._layers():
                    stack.enter_context(layer.register_forward_hook(note))
            outputs = _tensors(self.model(*inputs, **named))
        if not seen:
            if self.name:
                raise CefiError(f"the model never calls {self.name!r} on a tensor")
            return outputs[0], outputs[0]
        features, raw = next(reversed(seen.values()))
        scores = next((found for found in outputs if found.numel() == raw.numel()), outputs[0])
        if scores.dim() > 1:  # another head may have been called last
            features, raw = seen.get(scores.shape[-1], (features, raw))
        pooled = _pooled(features, named.get("attention_mask"))
        return pooled, _as_logits(scores, raw) if self.gives_logits else scores

    def _layers(self) -> list[nn.Module]:
        if self.name:
            return [self.model.get_submodule(self.name)]
        return [part for part in self.model.modules() if isinstance(part, LAST_LAYERS)]


class Whole(Tapped):
    """A stand-in for the tail, which takes the inputs, and gives features beside the scores."""

    def forward(self, *inputs: Any, **named: Any) -> Any:
        return self.both(*inputs, **named)


def _tensors(output: Any) -> list[Tensor]:
    if isinstance(output, Mapping):
        output = output.get("logits", list(output.values()))
    parts = output if isinstance(output, tuple | list) else [output]
    if not (tensors := [part for part in parts if isinstance(part, Tensor)]):
        raise CefiError(f"the model gives a {type(output).__name__} with no tensor of scores")
    return tensors


def _pooled(features: Tensor, mask: Any) -> Tensor:
    """The mean over tokens or pixels, so that the width does not depend on their number."""
    if features.dim() > 3:
        return features.flatten(2).mean(2)
    if features.dim() < 3:
        return features
    if not isinstance(mask, Tensor) or mask.shape != features.shape[:2]:
        return features.mean(1)
    weights = mask[..., None].to(features)
    return (features * weights).sum(1) / weights.sum(1).clamp(min=1)


def _as_logits(scores: Tensor, raw: Tensor) -> Tensor:
    """Undoes a model's last softmax or sigmoid. `raw` is what its last layer gave."""
    if scores.numel() == raw.numel():
        raw = raw.reshape(scores.shape)
        squashed = raw, raw.sigmoid(), raw.softmax(-1)
        if any(torch.allclose(scores, form, atol=1e-4) for form in squashed):
            return raw
    are_shares = (scores >= 0).all() and ((scores.sum(-1) - 1).abs() < 1e-2).all()
    return scores.clamp(min=1e-30).log() if are_shares and scores.dim() > 1 else scores
