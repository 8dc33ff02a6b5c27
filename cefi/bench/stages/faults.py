"""What a bad peer does to its records and to its messages."""

from dataclasses import replace

from torch import Tensor

from cefi.protocol.messages import Message
from cefi.protocol.transport import Handle

FACTOR = 100
COUNTED = ("class_counts", "class_sums", "second_moments", "sizes")


def inputs_of(inputs: Tensor, fault: str | None) -> Tensor:
    return FACTOR * inputs.float() if fault == "wrong_units" else inputs


def labels_of(labels: Tensor, classes: int, fault: str | None) -> Tensor:
    return (labels + 1) % classes if fault == "shifted_labels" else labels


def inflating(handle: Handle) -> Handle:
    """It answers as if it had each of its records many times."""

    def inflated(request: Message) -> Message:
        reply = handle(request)
        if reply.operation == "introduce":  # its `sizes` are the shared set's
            return reply
        told = {k: v * FACTOR if k in COUNTED else v for k, v in reply.tensors.items()}
        return replace(reply, tensors=told)

    return inflated
