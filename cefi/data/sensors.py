"""Two sets of sensor readings with real sites: batches of a drifting gas sensor, and minefields."""

import io
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from scipy.io import loadmat
from scipy.io.matlab import MatReadError

from cefi.core.storage import Array
from cefi.data.dataset import Dataset
from cefi.data.partitions.split import held_out, strata
from cefi.data.release import Release

BATCHES, GASES, GAS_FEATURES = 10, 6, 128
TEST_FRACTION = 1 / 3
Site = tuple[Array, Array]  # its readings, and their labels


def read_gas_drift(files: Sequence[Path]) -> Dataset:
    """Reads each batch of Vergara et al. (2012) as a site.

    The gases are numbered, since the releases disagree on their names.
    """
    names = {f"batch {number}": f"batch{number}.dat" for number in range(1, BATCHES + 1)}
    release = Release(files, list(names.values()))
    present = {site: name for site, name in names.items() if name in release} or names
    sites = {site: release.parse(name, _batch) for site, name in present.items()}
    absent = ", ".join(name for site, name in names.items() if site not in present)
    gases = [f"gas {number}" for number in range(1, GASES + 1)]
    return _of_sites(sites, gases, [f"These files are missing: {absent}."] * bool(absent))


def _batch(content: bytes) -> Site:
    """Parses lines of `GAS;CONCENTRATION 1:VALUE 2:VALUE ...`, with or without a concentration."""
    lines = [words for line in content.decode("utf-8-sig").splitlines() if (words := line.split())]
    gases = np.array([int(words[0].partition(";")[0]) - 1 for words in lines])
    values = np.array([[word.partition(":")[2] for word in words[1:]] for words in lines], float)
    if values.shape[1:] != (GAS_FEATURES,) or not np.isin(gases, range(GASES)).all():
        raise ValueError(f"each line must have a gas from 1 to {GASES}, and {GAS_FEATURES} values")
    return values, gases


def read_landmine(files: Sequence[Path]) -> Dataset:
    """Reads each of the 29 fields of Xue, Liao, Carin and Krishnapuram (2007) as a site."""
    fields = Release(files, ["LandmineData.mat"]).parse("LandmineData.mat", _fields)
    sites = {f"field {number}": field for number, field in enumerate(fields, 1)}
    return _of_sites(sites, ["clutter", "mine"], [])


def _fields(content: bytes) -> list[Site]:
    try:
        cells = loadmat(io.BytesIO(content))
    except MatReadError as error:
        raise ValueError(error) from error
    return [(x, y.ravel()) for x, y in zip(cells["feature"][0], cells["label"][0], strict=True)]


def _of_sites(sites: dict[str, Site], classes: list[str], notes: list[str]) -> Dataset:
    inputs, labels = (np.concatenate(parts) for parts in zip(*sites.values(), strict=True))
    groups = np.repeat(range(len(sites)), [len(own) for own, _ in sites.values()])
    labels = labels.astype(np.int64)
    return Dataset(
        "vector",
        inputs.astype(np.float32),
        labels,
        classes,
        held_out(strata(labels, groups), None, TEST_FRACTION, []),
        groups=groups,
        notes=notes,
        site_names=list(sites),
    )
