"""A tensor in fewer bytes: its parts as they cross, and the tensor that a receiver makes of them.

The parts of `name` cross as `name/~part`, so that the ledger counts them under its kind.
"""

from collections import defaultdict
from dataclasses import replace
from math import prod

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from cefi.core.errors import CefiError
from cefi.protocol.messages import Message

MARK = "/~"
MOST_NUMBERS = 1 << 27  # that the parts of one message may stand for
REFITS = 3
TYPES = (
    *(torch.float32, torch.float64, torch.float16, torch.uint8),
    *(torch.int8, torch.int16, torch.int32, torch.int64),
)
Parts = dict[str, Tensor]


def form(like: Tensor, bits: int, width: int) -> Parts:
    """What a receiver must know beside the values. `width` is how many a row has of them."""
    numbers = [TYPES.index(like.dtype), bits, width, *like.shape[1:]]
    return {"form": torch.tensor(numbers, dtype=torch.int32, device=like.device)}


def places(columns: Tensor, classes: int) -> Parts:
    return {"places": columns.to(torch.uint8 if classes <= 256 else torch.int32)}


def rounded(rows: Tensor, bits: int) -> Parts:
    """Rounds each row `[N, E]` on a scale of its own, so that no row depends on the others."""
    if bits == 32:
        return {"values": rows}
    if bits == 16:  # scaled, since float16 ends at 65,504
        scale = rows.abs().amax(1, keepdim=True).clamp(min=1e-30).float()
        return {"values": (rows / scale).half(), "scale": scale}
    levels, scale = _levels(rows, 2**bits - 1)
    digits = np.unpackbits(levels.byte().cpu().numpy()[..., None], -1, bits, "little")
    packed = np.packbits(digits.reshape(len(rows), -1), 1, "little")
    return {"values": torch.from_numpy(packed).to(rows.device), "scale": scale.float()}


def _levels(rows: Tensor, top: int) -> tuple[Tensor, Tensor]:
    """Evenly spaced levels, fitted by least squares: two at the extremes would inflate a row."""
    least, most = rows.aminmax(dim=1, keepdim=True)
    low, high, mean = least, most, rows.mean(1, keepdim=True)
    for _ in range(REFITS):
        levels = ((rows - low) * top / (high - low).clamp(min=1e-30)).round().clamp(0, top)
        middle = levels.mean(1, keepdim=True)
        spread = (levels - middle).square().mean(1, keepdim=True).clamp(min=1e-30)
        step = ((levels - middle) * (rows - mean)).mean(1, keepdim=True) / spread
        low, high = (mean - step * middle).maximum(least), mean + step * (top - middle)
    return levels, torch.cat([low, (high.minimum(most) - low) / top], 1)


def unpacked(message: Message) -> Message:
    """Puts whole tensors in place of their packed parts. The message may come from anyone."""
    whole, parted = {}, defaultdict[str, Parts](dict)
    for name, tensor in message.tensors.items():
        stem, mark, part = name.rpartition(MARK)
        if mark:
            parted[stem][part] = tensor
        else:
            whole[name] = tensor
    if not parted:
        return message
    room = MOST_NUMBERS
    for name, parts in parted.items():
        try:
            whole[name] = _joined(parts, room)
        except (LookupError, ValueError, TypeError, RuntimeError) as error:
            raise CefiError(f"the parts of {name[:80]!r} make no tensor: {error}") from error
        room -= whole[name].numel()
    return replace(message, tensors=whole)


def _joined(parts: Parts, room: int) -> Tensor:
    kind, bits, width, *shape = parts["form"][:16].tolist()
    count, columns = len(parts["places" if "places" in parts else "values"]), prod(shape)
    if min(width, *shape) < 1 or width > columns or count * columns > room:
        raise ValueError(f"a message may stand for at most {MOST_NUMBERS:,} numbers")
    if "levels" in parts:
        rows = parts["levels"].view(1, 2).expand(count, 2)
    else:
        rows = _values(parts, bits, width)
    if "places" in parts:  # the last value stands for all the other classes
        rows = rows[:, -1:].repeat(1, columns).scatter(1, parts["places"].long(), rows[:, :-1])
    rows, dtype = pad(rows, (0, columns - rows.shape[1])), TYPES[kind]
    if not dtype.is_floating_point:
        rows = rows.round().clamp(torch.iinfo(dtype).min, torch.iinfo(dtype).max)
    return rows.to(dtype).reshape(count, *shape)


def _values(parts: Parts, bits: int, width: int) -> Tensor:
    values = parts["values"]
    if values.dim() != 2 or (bits != 32 and parts["scale"].shape != (len(values), 1 + (bits < 16))):
        raise ValueError("its values and its scale differ in their rows")
    if bits >= 16:
        return values if bits == 32 else values * parts["scale"]
    if not 1 <= bits <= 8 or values.shape[1] != (width * bits + 7) // 8:
        raise ValueError(f"{values.shape[1]} bytes are not {width} numbers of {bits} bits")
    digits = np.unpackbits(values.cpu().numpy(), 1, width * bits, "little")
    levels = np.packbits(digits.reshape(len(values), width, bits), -1, "little")[..., 0]
    low, step = parts["scale"].chunk(2, 1)
    return low + step * torch.from_numpy(levels).to(step.device)
