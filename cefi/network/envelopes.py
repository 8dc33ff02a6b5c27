"""A message as bytes: safetensors, with what it belongs to as JSON in its header."""

import json
from typing import Annotated, Literal

import numpy as np
import safetensors.numpy
import safetensors.torch
from pydantic import BaseModel, Field
from safetensors import SafetensorError

from cefi.core.errors import CefiError
from cefi.protocol.messages import Message

Word = Annotated[str, Field(pattern=r"^\w{1,64}$")]


class Envelope(BaseModel, frozen=True):
    """What a message belongs to: a query, or a stage of a fit.

    Attributes:
        purpose: `propose`, `store` and `switch` open and end a fit, and belong to no method.
        fit: a finished fit's digest, or the name of an attempt at one.
        step: counts an attempt's requests to one member, so that none is carried out twice.
    """

    purpose: Literal["query", "propose", "fit", "store", "switch", "abandon"]
    fit: Word
    step: Annotated[int, Field(ge=0)] = 0


class Header(Envelope, frozen=True):
    operation: Word
    round: Annotated[int, Field(ge=0, lt=2**31)]


def sealed(envelope: Envelope, message: Message) -> bytes:
    header = Header(**envelope.model_dump(), operation=message.operation, round=message.round)
    try:
        arrays = {n: np.asarray(t.numpy(force=True), order="C") for n, t in message.tensors.items()}
    except TypeError as error:
        raise CefiError(f"a message cannot hold such a tensor: {error}") from error
    # Through numpy, since safetensors' way for torch takes six times as long on a query's row.
    return safetensors.numpy.save(arrays, {"cefi": header.model_dump_json()})


def opened(content: bytes) -> tuple[Envelope, Message]:
    try:
        tensors = safetensors.torch.load(content)
        entries = json.loads(content[8 : 8 + int.from_bytes(content[:8], "little")])
        header = Header.model_validate_json(entries["__metadata__"]["cefi"])
    except (SafetensorError, ValueError, KeyError, RuntimeError, TypeError) as error:
        raise CefiError(f"the message is no safetensors file of cefi's: {error}") from error
    envelope = Envelope(purpose=header.purpose, fit=header.fit, step=header.step)
    return envelope, Message(header.operation, tensors, header.round)
