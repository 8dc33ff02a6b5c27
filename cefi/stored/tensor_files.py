"""A member's own files: safetensors, with JSON and a checksum in the header."""

import hashlib
import json
from pathlib import Path
from typing import Any

import safetensors.torch
from safetensors import SafetensorError
from torch import Tensor

from cefi.core.errors import CefiError
from cefi.core.storage import writing
from cefi.protocol.messages import Tensors

FORMAT = 4


def as_bytes(header: dict[str, Any], tensors: Tensors) -> bytes:
    plain = {name: value.detach().cpu().contiguous().clone() for name, value in tensors.items()}
    header = {"format": FORMAT, **header}
    header["digest"] = _digest(header, plain)
    return safetensors.torch.save(plain, {"cefi": json.dumps(header)})


def write_tensors(path: Path, header: dict[str, Any], tensors: Tensors) -> None:
    with writing(path, is_private=True) as file:
        file.write(as_bytes(header, tensors))


def holds_tensors(path: Path) -> bool:
    """Says whether one of our files lies there, and refuses to let any other be written over."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        start = file.read(32)  # safetensors puts the metadata first, after a length
    if start and not start[8:].startswith(b'{"__metadata__":{"cefi"'):
        raise CefiError(f"{path} holds no cooperative layers, so it is kept. Name another.")
    return bool(start)


def read_tensors(source: Path | bytes, what: str) -> tuple[dict[str, Any], dict[str, Tensor]]:
    """Gives the header and the tensors of a file, or of its bytes. `what` is for the error."""
    try:
        content = source if isinstance(source, bytes) else source.read_bytes()
        tensors = safetensors.torch.load(content)
        # The library gives the metadata of a file only. They follow their length in 8 bytes.
        index = json.loads(content[8 : 8 + int.from_bytes(content[:8], "little")])
        header = json.loads(index["__metadata__"]["cefi"])
        if header["format"] not in range(1, FORMAT + 1):
            raise ValueError(f"its format is {header['format']}, not {FORMAT}; upgrade cefi")
        if header.pop("digest") != _digest(header, tensors):
            raise ValueError("it is damaged")
    except (OSError, SafetensorError, ValueError, KeyError, TypeError) as error:
        raise CefiError(f"cannot read {what} from {place_of(source)}: {error}") from error
    return header, tensors


def place_of(source: Path | bytes) -> str:
    return "this classifier" if isinstance(source, bytes) else str(source)


def _digest(header: dict[str, Any], tensors: Tensors) -> str:
    """Gives the checksum of a file's content. That of formats 1 and 2 leaves the header out."""
    found = hashlib.sha256(json.dumps(header).encode() if header["format"] > 2 else b"")
    for name, value in sorted(tensors.items()):
        found.update(name.encode() + value.double().numpy().tobytes())
    return found.hexdigest()[:32]
