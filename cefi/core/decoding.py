"""Text files as people save them: UTF-8, UTF-16 or UTF-32 with or without a BOM, Windows-1252."""

import codecs

from cefi.core.errors import CefiError

_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)


def decode(content: bytes, name: object) -> str:
    encodings = [encoding for mark, encoding in _MARKS if content.startswith(mark)][:1]
    start = content[:200]
    if not encodings and start.count(0) > len(start) // 4:
        encodings = ["utf-16-be" if start[0::2].count(0) > start[1::2].count(0) else "utf-16-le"]
    for encoding in encodings or ["utf-8", "cp1252"]:
        try:
            text = content.decode(encoding)
        except UnicodeDecodeError:
            continue
        if "\0" not in text:
            return text.lstrip("\ufeff")
    raise CefiError(f"{name} is not text in UTF-8, UTF-16 or Windows-1252. Save it as UTF-8.")
