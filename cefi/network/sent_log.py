"""A member's log of what it has sent to whom: a line of JSON for each message."""

import json
from datetime import UTC, datetime
from pathlib import Path

from cefi.core.errors import CefiError
from cefi.core.locks import exclusive
from cefi.network.envelopes import Envelope, sealed
from cefi.protocol.messages import Message

LOG, MOST_BYTES = "sent.jsonl", 16 << 20


class SentLog:
    """`trouble` is why the last line could not be written, if it could not."""

    def __init__(self, folder: Path) -> None:
        self.path, self.trouble = folder / LOG, ""

    def sealed(self, receiver: str, envelope: Envelope, message: Message) -> bytes:
        """The message's bytes, once it is in the log."""
        content, kinds = sealed(envelope, message), dict[str, int]()
        for name, tensor in message.tensors.items():
            kind = name.partition("/")[0]
            kinds[kind] = kinds.get(kind, 0) + tensor.nbytes
        entry = {"time": datetime.now(UTC).isoformat(), "to": receiver, **envelope.model_dump()}
        entry |= {"operation": message.operation, "bytes": kinds}
        try:
            self._append(json.dumps(entry).encode() + b"\n")
        except OSError as error:
            self.trouble = f"it cannot write {LOG}, and so sends nothing: {error.strerror}"
            raise CefiError(self.trouble) from error
        self.trouble = ""
        return content

    def _append(self, line: bytes) -> None:
        """In one write, so that the lines of threads and processes stay whole."""
        with self.path.open("ab") as file:
            file.write(line)
            size = file.tell()
        if size > MOST_BYTES:
            with exclusive(self.path.with_name(".log.lock")):
                if self.path.exists() and self.path.stat().st_size > MOST_BYTES:
                    self.path.replace(self.path.with_name(f"{LOG}.1"))
