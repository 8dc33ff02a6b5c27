"""The encoding of a user's text file."""

import chardet

from cefi.core.errors import CefiError

# A table's few words cannot tell one code page from another: a free guess garbles many of them.
ENCODINGS = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]


def encoding_of(content: bytes, name: object, remedy: str = "Save it as UTF-8.") -> str:
    if found := chardet.detect(content.rstrip(b"\x1a"), include_encodings=ENCODINGS)["encoding"]:
        return found
    raise CefiError(f"{name} is not text in UTF-8, UTF-16 or Windows-1252. {remedy}")
