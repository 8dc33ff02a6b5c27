"""One run at a time in a folder. Unlike Snakemake's lock, this one dies with the run."""

import fcntl
import os
from pathlib import Path
from typing import IO

from cefi.core.errors import CefiError

RUN_LOCK = Path("results/.run.lock")
NESTED = "CEFI_NESTED_RUN"  # set for a Snakemake that the lock's holder starts

_held: list[IO[bytes]] = []


def hold_run_lock() -> None:
    """Not through `filelock`: under --use-conda, the Snakefile has only Snakemake's packages."""
    if os.environ.get(NESTED):
        return
    RUN_LOCK.parent.mkdir(exist_ok=True)
    _held.append(RUN_LOCK.open("ab"))
    try:
        fcntl.flock(_held[-1], fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        raise CefiError(
            f"another run is working in {Path.cwd()}; wait for it, or stop it"
        ) from None
    except OSError:  # some cluster file systems have no locks; go on without
        pass
