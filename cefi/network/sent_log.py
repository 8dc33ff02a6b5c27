"""A member's log of what it has sent to whom: a line of JSON for each message."""

from datetime import UTC, datetime
from pathlib import Path

from cefi.core.errors import CefiError
from cefi.network.envelopes import Envelope, sealed
from cefi.network.line_log import LineLog
from cefi.protocol.messages import Message

LOG, MOST_BYTES = "sent.jsonl", 16 << 20


class SentLog:
    """Turns messages into bytes, and lets none go out that it has not logged.

    Attributes:
        trouble: why the last line could not be written, if it could not.
    """

    def __init__(self, folder: Path) -> None:
        self.lines, self.trouble = LineLog(folder / LOG, MOST_BYTES), ""

    def sealed(self, receiver: str, envelope: Envelope, message: Message) -> bytes:
        """The message's bytes, once it is in the log."""
        content, kinds = sealed(envelope, message), dict[str, int]()
        for name, tensor in message.tensors.items():
            kind = name.partition("/")[0]
            kinds[kind] = kinds.get(kind, 0) + tensor.nbytes
        entry = {"time": datetime.now(UTC).isoformat(), "to": receiver, **envelope.model_dump()}
        entry |= {"operation": message.operation, "bytes": kinds}
        try:
            self.lines.append(entry)
        except OSError as error:
            self.trouble = f"it cannot write {LOG}, and so sends nothing: {error.strerror}"
            raise CefiError(self.trouble) from error
        self.trouble = ""
        return content
