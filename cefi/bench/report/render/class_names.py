"""Class names in figures, whose font has only some of the world's scripts."""

import unicodedata
from collections.abc import Sequence

from matplotlib.font_manager import FontProperties, findfont, get_font


def legible(classes: Sequence[str], width: int) -> tuple[list[str], str]:
    """Gives the names to draw, and a key for the caption where they had to become numbers."""
    glyphs = get_font(findfont(FontProperties())).get_charmap()
    short = [text[:width] for text in classes]
    # Not every release of Matplotlib can write from right to left.
    is_drawn = all(
        ord(sign) in glyphs and unicodedata.bidirectional(sign) not in ("R", "AL")
        for sign in "".join(short)
    )
    if is_drawn and len(set(short)) == len(short):
        return short, ""
    key = "; ".join(f"#{number} is {text}" for number, text in enumerate(classes, 1))
    return [f"#{number + 1}" for number in range(len(classes))], f" Classes: {key}."
