"""How well a peer could rebuild a device's queries, found in a trial that changes nothing."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import pandas as pd
import torch

from cefi.adapters import batches
from cefi.api.participant import DeviceParticipant
from cefi.core.attacks import check_modality, paths_of
from cefi.core.errors import CefiError
from cefi.core.imports import resolve
from cefi.core.storage import Array
from cefi.privacy.attack_setup import AttackSetup
from cefi.privacy.reconstruction import Attack, InterceptedQueries, Samples
from cefi.protocol.cluster import LocalCluster
from cefi.protocol.method import Method
from cefi.protocol.transport import Wrap

NOTHING, COLOURS = "nothing", (1, 3, 4)
PARTY, VICTIM = 0, 1


@dataclass(frozen=True, repr=False)
class Audit:
    """A stronger attack may do better, so a low score is no guarantee.

    Attributes:
        scores: a row for each attack, after one for an attacker who received `nothing`. It has the
            share of the `variance_recovered`, and for images the `rmse` and the `ssim`.
        reconstructions: the best attack's guess at each query, in the queries' shape and units.
        by_column: that attack's share of the variance, for each column or channel.
        sends_queries: whether anything leaves the origin for a query.
        defence: the one under which the trial ran.
    """

    scores: pd.DataFrame
    reconstructions: Array
    by_column: "pd.Series[float]"
    sends_queries: bool
    defence: str

    @property
    def variance_recovered(self) -> float:
        """The best attack's share of the variance: 1 is a perfect copy, and 0 the shared mean."""
        return float(self.scores["variance_recovered"].max())

    def __repr__(self) -> str:
        if not self.sends_queries:
            return "Under this method, nothing leaves the origin for a query."
        found = f"A peer could recover {self.variance_recovered:.0%} of the queries' variance"
        return f"{found} (defence: {self.defence}).\n{self.scores.round(3).to_string()}"


def attacks_by_name(attacks: Iterable[str | Attack] | str | Attack) -> dict[str, Attack]:
    listed = [attacks] if isinstance(attacks, str) or callable(attacks) else list(attacks)
    paths = paths_of("reconstruction", (name for name in listed if isinstance(name, str)))
    own = {getattr(f, "__name__", repr(f)): f for f in listed if not isinstance(f, str)}
    if not listed or NOTHING in own:
        raise CefiError(f"give at least one attack, and name none {NOTHING!r}")
    return {name: resolve(path) for name, path in paths.items()} | own


def audit(
    assemble: Callable[[Wrap], LocalCluster[Method]],
    victim: DeviceParticipant,
    inputs: Any,
    attacks: dict[str, Attack],
) -> Audit:
    """`assemble` must put `victim` second, after the peer that leads the fit."""
    if not batches.count(inputs):
        raise CefiError("there are no inputs to audit")
    try:
        queries, shared = victim.packed(inputs), victim.packed(victim.shared)
    except CefiError as error:
        raise CefiError(f"an audit rebuilds numbers, and cannot read these: {error}") from error
    is_last = queries.dim() == 4 and queries.shape[3] in COLOURS and queries.shape[1] not in COLOURS
    samples = Samples(*(part.movedim(-1, 1) if is_last else part for part in (queries, shared)))
    check_modality(attacks, "image" if samples.are_images else "vector")

    setup = AttackSetup(assemble, PARTY, VICTIM)
    intercepted = InterceptedQueries(setup, setup.intercept(inputs))
    rows = torch.arange(len(queries), device=queries.device)
    guesses = {NOTHING: samples.mean} | intercepted.guesses(
        attacks, samples.shared, rows, samples.mean
    )
    scores = pd.DataFrame({name: samples.measured(guess) for name, guess in guesses.items()}).T
    best = guesses[str(scores["variance_recovered"].idxmax())]
    rebuilt = samples.possible(best) * samples.span + samples.low
    return Audit(
        scores,
        (rebuilt.movedim(1, -1) if is_last else rebuilt).cpu().numpy(),
        pd.Series(samples.recovered(best)[1].clip(0), victim.columns),
        intercepted.heard is not None,
        setup.settings.defence.name,
    )
