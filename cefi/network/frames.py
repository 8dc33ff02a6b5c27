"""What one NATS message holds: a line of JSON, and a piece of a request or of a reply.

NATS delivers at most once, and at most a megabyte. So every frame is answered with the state of its
call, and an asker who hears nothing asks for that state again.
"""

from typing import Annotated, Literal, Self

from pydantic import BaseModel, Field

PROTOCOL = 4  # raise it whenever a frame, or a message of a method, changes
PIECE = 1_000_000
PUSHED = 1 << 18  # bytes of a reply that come unasked
MOST_BYTES = 512 << 20  # of a message, and of all that one peer has open at another
MOST_CALLS = 16  # that one peer has open at another

Natural = Annotated[int, Field(ge=0)]


class Frame(BaseModel):
    """The header of one NATS message.

    An asker sends `put` with a piece, `get` for one, `state`, and `hello`. The other answers
    with `more` for the piece that it lacks, `busy`, `ready`, `piece`, or `refused` with a code.

    Attributes:
        turn: counts the asker's frames. An answer repeats it.
        size: of the whole request or reply.
    """

    version: int = PROTOCOL
    call: Annotated[str, Field(pattern=r"^[\w-]{1,64}$")]
    kind: Literal["put", "get", "state", "hello", "more", "busy", "ready", "piece", "refused"]
    turn: Natural = 0
    index: Natural = 0
    size: Natural = 0

    def with_body(self, body: bytes = b"") -> bytes:
        return b"%b\n%b" % (self.model_dump_json().encode(), body)

    @classmethod
    def parse(cls, content: bytes) -> tuple[Self, bytes]:
        line, _, body = content.partition(b"\n")
        return cls.model_validate_json(line), body


def piece_of(content: bytes, index: int) -> bytes:
    return content[index * PIECE : (index + 1) * PIECE]


def too_large(size: int) -> str:
    return f"a message of {size:,} bytes is over the limit of {MOST_BYTES:,}"
