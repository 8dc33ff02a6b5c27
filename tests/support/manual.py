"""The code in the docs."""

import re

from support.runs import ROOT


def block(page, language, index=0):
    return re.findall(rf"(?s)```{language}\n(.*?)```", (ROOT / page).read_text())[index]
