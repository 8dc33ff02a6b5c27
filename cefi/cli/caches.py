"""A place for the caches of Snakemake and the libraries, where the home folder has none."""

import os
import tempfile
from pathlib import Path


def cache_variables(out: Path) -> dict[str, str]:
    """Environment variables that move the caches under `out`; none if the usual place will do."""
    # Unlike pathlib, os.path raises nothing where there is no home, or it cannot be entered.
    usual = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"))  # noqa: PTH111
    if _can_write(usual / "snakemake" / "source-cache"):
        return {}
    instead = out.resolve() / ".snakemake" / "cache"
    variables = {"XDG_CACHE_HOME": str(instead)}
    variables["MPLCONFIGDIR"] = os.environ.get("MPLCONFIGDIR", str(instead / "matplotlib"))
    if os.access(usual / "huggingface", os.R_OK):  # weights that are there can still be read
        variables["HF_HOME"] = os.environ.get("HF_HOME", str(usual / "huggingface"))
    return variables


def _can_write(folder: Path) -> bool:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError:
        return False
    return True
