"""A member's own files: safetensors, with JSON and a checksum in the header."""

import hashlib
import json
from pathlib import Path
from typing import Any

import safetensors.torch
from safetensors import SafetensorError, safe_open
from torch import Tensor

from cefi.core.errors import CefiError
from cefi.core.storage import writing
from cefi.protocol.messages import Tensors

FORMAT = 3


def write_tensors(path: Path, header: dict[str, Any], tensors: Tensors) -> None:
    plain = {name: value.detach().cpu().contiguous().clone() for name, value in tensors.items()}
    header = {"format": FORMAT, **header}
    header["digest"] = _digest(header, plain)
    content = safetensors.torch.save(plain, {"cefi": json.dumps(header)})
    with writing(path, is_private=True) as file:
        file.write(content)


def check_is_ours(path: Path) -> None:
    """Before it is written over. safetensors puts the metadata first, after a length."""
    if path.is_file():
        with path.open("rb") as file:
            start = file.read(32)
        if start and not start[8:].startswith(b'{"__metadata__":{"cefi"'):
            raise CefiError(f"{path} holds no cooperative layers, so it is kept. Name another.")


def read_tensors(path: Path, what: str) -> tuple[dict[str, Any], dict[str, Tensor]]:
    try:
        with safe_open(path, "pt") as file:
            header = json.loads((file.metadata() or {})["cefi"])
            names = file.keys()
            tensors = {name: file.get_tensor(name).clone() for name in names}
        if header["format"] not in range(1, FORMAT + 1):
            raise ValueError(f"its format is {header['format']}, not {FORMAT}; upgrade cefi")
        if header.pop("digest") != _digest(header, tensors):
            raise ValueError("it is damaged")
    except (OSError, SafetensorError, ValueError, KeyError, TypeError) as error:
        raise CefiError(f"cannot read {what} from {path}: {error}") from error
    return header, tensors


def _digest(header: dict[str, Any], tensors: Tensors) -> str:
    """Formats 1 and 2 leave the header out."""
    found = hashlib.sha256(json.dumps(header).encode() if header["format"] > 2 else b"")
    for name, value in sorted(tensors.items()):
        found.update(name.encode() + value.double().numpy().tobytes())
    return found.hexdigest()[:32]
