"""The code in the docs."""

import re

from support.runs import ROOT


def blocks(page, language):
    return re.findall(rf"(?s)```{language}\n(.*?)```", (ROOT / page).read_text())


def block(page, language, index=0):
    return blocks(page, language)[index]
