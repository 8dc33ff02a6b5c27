"""The one noisy release of a site's table, from which any number of rows can be drawn."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
import torch
from scipy import special

from cefi.adapters.made_up.columns import Column
from cefi.core.storage import Array
from cefi.methods.common.additive import FEWEST_RECORDS
from cefi.methods.common.noise import normal_from

MOST_LEVELS, COVERED = 8, 0.8  # of a column of numbers that is taken for codes
LONGEST = 1.25  # times the usual length, to which a record's distance from its class is cut
MEANS, SPREADS, CORRELATIONS = 1.4, 4.0, 4.0  # each one's noise, in the most that a record moves it
SCALES, MOST_BLUR = 1.5, 0.3  # the same for the log of a column's scale, and the most that it gets
SPREADS_DIFFER = 0.5  # how far a class's spread is expected to be from the site's, as a share


class Summary:
    """Noisy class means, spreads and shares of each column, and the columns' noisy correlations.

    Only the constructor reads records. So all that is drawn later tells no more than this does.

    Args:
        table: coded, with a row for each record that counts.
        classes: `[N]`, numbered from 0 with no gap.
        are_many: whether the records at these places are enough for a value of theirs to be told.
        noise: the setting `auto.noise`.
        secret: the device's, by which the noise is keyed.

    Attributes:
        digest: of all that it is made from but the secret. Any change gives wholly new draws.
    """

    def __init__(
        self,
        table: pd.DataFrame,
        classes: Array,
        are_many: Callable[[Array], bool],
        noise: float,
        secret: bytes,
    ) -> None:
        self.counts = np.bincount(classes)
        found = {str(name): _prepared(values, are_many) for name, values in table.items()}
        columns = {name: column for name, column in found.items() if column}
        self.marginals: dict[str, _Levels | _Numbers] = {}
        if not columns:
            return
        width = sum(1 if c.levels is None else len(c.levels) - 1 for c in columns.values())
        numbers = np.column_stack([column.numbers for column in columns.values()])
        about = repr([noise, [(name, str(c.levels)) for name, c in columns.items()]]).encode()
        self.digest = hashlib.sha256(about + numbers.tobytes() + classes.tobytes()).digest()
        self._key = secret + self.digest
        centres, scales, residuals = _standardised(numbers, classes)

        # A record moves its class's mean by about the root of the width over the count.
        pull = np.sqrt(width) / self.counts
        errors = noise * np.maximum(MEANS * pull, 0.5 / np.sqrt(self.counts))
        # The spreads are drawn towards the scales, so exact scales would undo their noise.
        blur = min(noise * SCALES * np.sqrt(width) / len(classes), MOST_BLUR)
        scales = scales * np.exp(blur * self._normal("scales", scales.shape))
        means = centres + scales * errors[:, None] * self._normal("means", centres.shape)
        spreads = scales * self._spreads(residuals, classes, noise * SPREADS * pull)
        for k, (name, column) in enumerate(columns.items()):
            if column.levels is None:
                self.marginals[name] = _Numbers(means[:, k], spreads[:, k], column.form)
            else:
                shares = self._shares(name, column, classes, errors)
                self.marginals[name] = _Levels(column.levels, shares)
        self._mixing = self._correlations(residuals, noise)

    def _normal(self, purpose: str, shape: tuple[int, ...]) -> Array:
        return normal_from(self._key + purpose.encode(), torch.Size(shape)).numpy()

    def _spreads(self, residuals: Array, classes: Array, errors: Array) -> Array:
        """`[C, D]`, against the site's. A small class's are mostly noise, and give way."""
        spreads = np.sqrt(_class_means(residuals**2, classes))
        spreads += errors[:, None] * self._normal("spreads", spreads.shape)
        trust = SPREADS_DIFFER**2 / (SPREADS_DIFFER**2 + errors**2 + 1 / self.counts)
        pooled = self.counts @ spreads / self.counts.sum()
        pooled = 1 + trust.max() * (pooled - 1)
        found: Array = (pooled + trust[:, None] * (spreads - pooled)).clip(0.1)
        return found

    def _shares(self, name: str, column: "_Prepared", classes: Array, errors: Array) -> Array:
        """`[C, levels]`."""
        assert column.levels is not None
        is_level = column.numbers[:, None] == np.arange(len(column.levels))
        shares, overall = _class_means(is_level, classes), is_level.mean(0)
        draws = self._normal(f"shares of {name}", shares.shape)
        shares = (shares + errors[:, None] * np.sqrt(overall) * draws).clip(1e-6)
        found: Array = shares / shares.sum(1, keepdims=True)
        return found

    def _correlations(self, residuals: Array, noise: float) -> Array:
        """`[D, D]`, which mixes independent draws into correlated ones of variance 1."""
        rows, width = residuals.shape
        error = noise * CORRELATIONS * width / rows / np.sqrt(2)
        draws = self._normal("correlations", (width, width))
        noisy = residuals.T @ residuals / rows + error * (draws + draws.T) / np.sqrt(2)
        np.fill_diagonal(noisy, 0)
        # Noise alone gives eigenvalues up to the edge, so only what lies beyond it is kept.
        values, directions = np.linalg.eigh(noisy)
        edge = 2 * np.sqrt((error**2 + 1 / rows) * (width - 1))
        values = np.sign(values) * np.sqrt((values**2 - edge**2).clip(0))
        values = np.where(values < -1, 0, values)
        mixing = np.sqrt((1 + values - values.mean()).clip(0.05))[:, None] * directions.T
        found: Array = mixing / np.linalg.norm(mixing, axis=0)
        return found

    def rows(self, count: int) -> pd.DataFrame:
        """Of classes that are drawn by lot. A smaller count gives the first rows of a greater."""
        lots = self._generator("classes").random(count) * self.counts.sum()
        classes = self.counts.cumsum().searchsorted(lots, side="right")
        draws = self._generator("rows").standard_normal((count, len(self.marginals)))
        return self._table(classes, draws)

    def stand_ins(self, each: int) -> tuple[pd.DataFrame, Array]:
        """About so many rows of each class, and their classes.

        They come in opposite pairs, so that their means are the summary's.
        """
        classes = np.tile(np.arange(len(self.counts)), each // 2)
        draws = self._generator("stand-ins").standard_normal((len(classes), len(self.marginals)))
        classes = np.tile(classes, 2)
        return self._table(classes, np.vstack([draws, -draws])), classes

    def _generator(self, purpose: str) -> np.random.Generator:
        """Its draws may be worked out by a peer, and show nothing of the noise."""
        return np.random.default_rng(list(hashlib.sha256(self._key + purpose.encode()).digest()))

    def _table(self, classes: Array, draws: Array) -> pd.DataFrame:
        mixed = draws @ self._mixing
        columns = enumerate(self.marginals.items())
        return pd.DataFrame(
            {name: marginal.of(classes, mixed[:, k]) for k, (name, marginal) in columns}
        )


@dataclass(frozen=True)
class _Form:
    is_whole: bool = False
    least_sign: float = -1


@dataclass(frozen=True)
class _Prepared:
    """`numbers` are places among the `levels`, if there are any, and NaN for what is left out."""

    numbers: Array
    levels: Array | None = None
    form: _Form = _Form()


def _prepared(values: Column, are_many: Callable[[Array], bool]) -> _Prepared | None:
    """None if nothing of the column may be told."""
    is_numeric = values.dtype.kind == "f"
    places, distinct = values.factorize(sort=True)
    if not is_numeric or (len(distinct) <= MOST_LEVELS and np.abs(distinct).max() < 1e4):
        is_told = np.array([are_many(np.flatnonzero(places == k)) for k in range(len(distinct))])
        told = np.flatnonzero(is_told)
        is_known = np.isin(places, told)
        if len(told) and (not is_numeric or is_known.sum() >= COVERED * (places >= 0).sum()):
            numbers = np.where(is_known, told.searchsorted(places), np.nan)
            return _Prepared(numbers, np.asarray(distinct)[told])
    if not is_numeric or not are_many(np.flatnonzero(places >= 0)):
        return None
    known, ends = np.sort(values.dropna()), FEWEST_RECORDS // 2
    numbers = values.to_numpy().clip(known[ends], known[-1 - ends])  # an extreme is one record's
    known = known[ends:-ends]
    return _Prepared(numbers, form=_Form(not (known % 1).any(), np.sign(known[0])))


def _class_means(values: Array, classes: Array) -> Array:
    """`[C, D]`, without what is missing."""
    means = pd.DataFrame(values, dtype=float).groupby(classes).mean()
    return means.fillna(means.mean()).to_numpy(copy=True)


def _standardised(numbers: Array, classes: Array) -> tuple[Array, Array, Array]:
    """The classes' centres `[C, D]`, the scales `[D]` within them, and residuals `[N, D]`.

    A far record is drawn in, or it would show through the noise.
    """
    centres = _class_means(numbers, classes)
    within = np.sqrt(np.nanmean((numbers - centres[classes]) ** 2, 0))
    scales = np.maximum(within, 0.1 * np.nanstd(numbers, 0))
    for _ in range(2):
        residuals = np.nan_to_num(numbers - centres[classes]) / np.where(scales > 0, scales, 1)
        lengths = np.linalg.norm(residuals, axis=1, keepdims=True).clip(1e-12)
        residuals *= np.minimum(1, (LONGEST * np.sqrt((scales > 0).sum()) + 1) / lengths)
        centres += scales * _class_means(residuals, classes)
    return centres, scales, residuals


@dataclass(frozen=True)
class _Levels:
    levels: Array
    shares: Array

    def of(self, classes: Array, draws: Array) -> Array:
        bounds = self.shares.cumsum(1)[classes, :-1]
        levels: Array = self.levels[(special.ndtr(draws)[:, None] > bounds).sum(1)]
        return levels


@dataclass(frozen=True)
class _Numbers:
    means: Array
    spreads: Array
    form: _Form

    def of(self, classes: Array, draws: Array) -> Array:
        """A column with no negative value stays so, and keeps its mean and its skew."""
        means, spreads = self.means[classes], self.spreads[classes]
        values: Array = means + spreads * draws
        if self.form.least_sign >= 0:
            means = np.maximum(means, spreads / 20 + 1e-300)
            ratios = (spreads / means) ** 2
            variances = np.log1p(ratios).clip(max=1)
            values = means * np.exp(np.sqrt(variances) * draws - variances / 2)
        if self.form.least_sign == 0:  # a wide spread then means many zeros, and else exponential
            share = (2 / (1 + ratios)).clip(0.05, 1)
            sparse = means / share * (np.log(share) - special.log_ndtr(-draws)).clip(0)
            values = np.where(ratios > 1, sparse, values)
        return values.round() if self.form.is_whole else values
