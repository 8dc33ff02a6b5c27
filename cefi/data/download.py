"""Downloading a published data set that is not under `data_dir` yet."""

import shutil
import tempfile
from pathlib import Path

import pooch

from cefi.core.errors import CefiError
from cefi.data.sources import Source

RETRIES = 2


def ensure(source: Source, data_dir: Path) -> None:
    """Download what is missing of `source`. Files that the user put there are never replaced."""
    present = {
        file.name.removesuffix(".gz").replace(".idx", "-idx") for file in source.found(data_dir)
    }
    if present and len(source.checksums) <= 1:
        return
    if source.manual:
        raise CefiError(source.manual.format(data_dir=data_dir))
    for name, checksum in source.checksums:
        if name.removesuffix(".gz") not in present:
            _download(source.url, name, checksum, data_dir / source.folder)


def _download(url: str, name: str, checksum: str, folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        # Hidden, so that what a killed download leaves is never taken for data.
        with tempfile.TemporaryDirectory(prefix=".download-", dir=folder) as scratch:
            fetcher = pooch.create(scratch, url, registry={name: checksum}, retry_if_failed=RETRIES)
            whole = fetcher.fetch(name, progressbar=True)
            shutil.move(whole, folder / name)
    except (OSError, ValueError) as error:
        raise CefiError(
            f"cannot download {url}{name}: {error}\n"
            f"Fetch it by other means, put it at {folder / name}, and run again."
        ) from error
