"""Holding a site out: the others make the federation, and it joins with few rows or none."""

import numpy as np

from cefi.core.errors import CefiError
from cefi.core.seeds import derive
from cefi.core.storage import Array
from cefi.data.partitions.assign import Request, check_sizes


def site_at(place: int, groups: Array) -> int:
    """Gives the site that the partition `natural` hands to the device at this place."""
    sites = np.unique(groups)
    if place >= len(sites):
        raise CefiError(f"split.held_out_site must be from 0 to {len(sites) - 1}, not {place}")
    return int(sites[place])


def without_site(
    rows: dict[str, Array], is_at_site: Array, kept: int, seed: int
) -> dict[str, Array]:
    """Takes a site's rows out of the shared set, and leaves it at most `kept` private ones.

    They are drawn whatever their classes, as a site's first rows come, and fewer are among more.
    """
    private, shared = rows["private"], rows["shared"]
    rng = np.random.default_rng(derive(seed, "newcomer"))
    dropped = rng.permutation(private[is_at_site[private]])[kept:]
    return rows | {
        "private": private[~np.isin(private, dropped)],
        "shared": shared[~is_at_site[shared]],
    }


def owners_with_newcomer(request: Request, site: int) -> Array:
    """Gives each site a device, as `natural` does, though the held-out one may have no row."""
    assert request.groups is not None
    sites = np.union1d(request.groups, [site])
    if request.devices != len(sites):
        raise CefiError(
            f"to hold a site out, each site needs a device. Set `devices` to {len(sites)}."
        )
    owner: Array = sites.searchsorted(request.groups)
    check_sizes(owner, np.flatnonzero(sites != site))
    return owner
