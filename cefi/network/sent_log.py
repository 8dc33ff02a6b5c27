"""A member's log of what it has sent to whom: a line of JSON for each message."""

import json
from datetime import UTC, datetime
from pathlib import Path

from cefi.network.envelopes import Envelope, sealed
from cefi.protocol.messages import Message

LOG = "sent.jsonl"


class SentLog:
    def __init__(self, folder: Path) -> None:
        # Unbuffered, so that each line is one write, and lines of threads and processes stay whole.
        self._file = (folder / LOG).open("ab", buffering=0)

    def close(self) -> None:
        self._file.close()

    def sealed(self, receiver: str, envelope: Envelope, message: Message) -> bytes:
        """The message's bytes, once it is in the log."""
        content, kinds = sealed(envelope, message), dict[str, int]()
        for name, tensor in message.tensors.items():
            kind = name.partition("/")[0]
            kinds[kind] = kinds.get(kind, 0) + tensor.nbytes
        entry = {"time": datetime.now(UTC).isoformat(), "to": receiver, **envelope.model_dump()}
        entry |= {"operation": message.operation, "bytes": kinds}
        self._file.write(json.dumps(entry).encode() + b"\n")
        return content
