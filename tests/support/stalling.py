"""Devices whose tail waits while the file `$STALL` exists, so that a test can hold a fit up."""

import os
import time
from functools import partial
from pathlib import Path

from support.network import device


def stalling(name, flag=None):
    own, flag = device(name), Path(flag or os.environ["STALL"])
    tail = own.tail

    def waiting(features):
        # A small batch is a query, or a check of the model before the fit has begun.
        while flag.exists() and len(features) > 100:
            flag.with_suffix(".reached").touch()
            time.sleep(0.02)
        return tail(features)

    own.tail = waiting
    return own


a, b, c = (partial(stalling, name) for name in "abc")
