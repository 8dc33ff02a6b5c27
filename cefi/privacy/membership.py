"""Whether a record was among a victim's training data, by the likelihood-ratio attack LiRA.

The federation is fitted several times, in pairs of runs: a record is in one run of each pair, by
lot. Each pair is attacked in turn, and the others show what the record's presence does.
"""

from dataclasses import dataclass

import numpy as np
import torch
from scipy.stats import beta
from torch import Tensor

from cefi.core.storage import Array
from cefi.methods.common.discriminant import class_sums, means
from cefi.methods.common.whitening import damped, principal
from cefi.privacy import regression
from cefi.privacy.transcript import Transcript

RATES = {"tpr_at_1%": 0.01, "tpr_at_0.1%": 0.001}
BOUND_RATES = (0.001, 0.01, 0.1)
RESAMPLES = 200
RIDGE = 0.1


@dataclass(frozen=True)
class Suspects:
    """What the party has from one run, about records that may have been trained on.

    Attributes:
        labels: `[N]`, the records' own.
        features, shared_features: `[N, D]` and `[S, D]`, the party's view of them and of the shared
            set. It is the victim's, if that head is public.
        shared_scores: `[S, C]`, what the victim has sent in the fit, if any.
        replies: `[N, C]`, the victim's answers when the party asks about the records, if any.
        answers: `[N, C]`, the federation's, as the party gets them.
        made_up: `[R, D]`, the rows that the victim has made up, if any, in the party's view.
    """

    labels: Tensor
    features: Tensor
    shared_features: Tensor
    shared_scores: Tensor | None
    replies: Tensor | None
    answers: Tensor
    transcript: Transcript
    made_up: Tensor | None = None


def lira(suspects: Suspects) -> Tensor:
    """`[N, K]` signals: each source's score of the record's label, and its lead over the others."""
    sources = [suspects.answers, *([] if suspects.replies is None else [suspects.replies])]
    if (told := suspects.shared_scores) is not None:
        sources.append(regression.linear(suspects.shared_features, told)(suspects.features))
    labels, signals = suspects.labels[:, None], []
    for scores in sources:
        own = scores.gather(1, labels)
        signals += [own, own - scores.scatter(1, labels, -torch.inf).amax(1, keepdim=True)]
    return torch.cat(signals + _pulls_on_moments(suspects), 1)


def _pulls_on_moments(suspects: Suspects) -> list[Tensor]:
    """Gives how far the moments of made-up rows lean towards each record, as `[N, 1]` signals.

    A record draws three things towards itself: the rows' mean, their covariance, and its class's
    mean, which the scores carry. Each is measured in a view that the suspects alone have whitened.
    """
    if suspects.made_up is None or suspects.shared_scores is None:
        return []
    features, labels, shared = suspects.features, suspects.labels, suspects.shared_features
    classes = suspects.shared_scores.shape[1]
    residuals = features - means(*class_sums(features, labels, classes)).float()[labels]
    variances, directions = principal(residuals, features.shape[1])
    whitening = directions * damped(variances, RIDGE)
    own, rows = residuals @ whitening, (suspects.made_up - features.mean(0)) @ whitening
    weights = suspects.shared_scores / len(shared)
    centres = (shared.mean(0) + weights.T @ (shared - shared.mean(0))) @ whitening
    pulls = (
        own @ rows.mean(0),
        (own @ rows.T).square().mean(1),
        own.square() @ rows.square().mean(0),
    )
    return [pull[:, None] for pull in (*pulls, (own * centres[labels]).sum(1))]


def membership_masks(runs: int, records: int, seed: int) -> Array:
    """`[runs, records]`: who is in. Each run has half, and the second of a pair the other half."""
    halves = np.tile(np.arange(records) % 2 == 0, (runs // 2, 1))
    first = np.random.default_rng(seed).permuted(halves, axis=1)
    return np.stack([first, ~first], axis=1).reshape(runs, records)


def log_odds(signals: Array, is_in: Array, labels: Array) -> Array:
    """`[runs, N]` from signals `[runs, N, K]`, as Gaussians with one covariance for all records.

    Nothing of a run's own pair's lots is read, so a run is judged as a stranger's would be.
    """
    signals = signals.astype(float)
    for label in np.unique(labels):  # a run's luck with a whole class says nothing of one record
        signals[:, labels == label] -= np.median(signals[:, labels == label], 1, keepdims=True)
    odds, pairs = np.empty(is_in.shape), np.arange(len(signals)) // 2
    for pair in np.unique(pairs):
        others, were_in = signals[pairs != pair], is_in[pairs != pair]
        inside, outside = (
            (others * were[..., None]).sum(0) / were.sum(0)[:, None] for were in (were_in, ~were_in)
        )
        middle, gap = (inside + outside) / 2, (inside - outside).mean(0)
        noise = (others - middle - (were_in[..., None] - 0.5) * gap).reshape(-1, len(gap))
        sizes = np.maximum(noise.std(0), 1e-3 * np.abs(gap) + 1e-12)
        correlations = (noise / sizes).T @ (noise / sizes) / len(noise) + 0.01 * np.eye(len(gap))
        weights = np.linalg.solve(correlations, gap / sizes) / sizes
        # A record whose presence moves the signals further gets the larger say. With few runs,
        # its own gap is mostly noise, and is drawn to the common one.
        moves = (inside - outside) @ weights
        chance = 4 * (noise @ weights).var() / max(len(others) - 1, 1)
        trust = max(0.0, 1 - chance / moves.var()) if moves.var() else 0
        own_gap = np.maximum(moves.mean() + trust * (moves - moves.mean()), 0)
        odds[pairs == pair] = own_gap * ((signals[pairs == pair] - middle) @ weights)
    return odds


def true_positives(odds: Array, is_in: Array, rate: float) -> float:
    """The share of the members found, where `rate` of the others are accused. Ties go by lot."""
    inside, outside = odds[is_in], odds[~is_in]
    threshold = np.quantile(outside, 1 - rate, method="inverted_cdf")
    tied = (rate - (outside > threshold).mean()) / (outside == threshold).mean()
    return float((inside > threshold).mean() + tied * (inside == threshold).mean())


def interval(odds: Array, is_in: Array, rate: float) -> tuple[float, float]:
    """95%, by resampling records, since the runs of one record are not independent."""
    rng, records = np.random.default_rng(0), is_in.shape[1]
    samples = (rng.integers(records, size=records) for _ in range(RESAMPLES))
    found = [true_positives(odds[:, rows], is_in[:, rows], rate) for rows in samples]
    low, high = np.quantile(found, [0.025, 0.975])
    return float(low), float(high)


def least_epsilon(odds: Array, is_in: Array, delta: float) -> float:
    """No smaller epsilon allows this attack's success, at 95% by Clopper and Pearson's bounds.

    Those take the trials to be independent.
    """
    inside, outside, risk = odds[is_in], odds[~is_in], 0.05 / 2 / len(BOUND_RATES)
    found = [0.0]
    for rate in BOUND_RATES:
        threshold = np.quantile(outside, 1 - rate, method="inverted_cdf")
        hits, false = (inside > threshold).sum(), (outside > threshold).sum()
        fewest = beta.ppf(risk, hits, len(inside) - hits + 1) if hits else 0
        if fewest > delta:
            found.append(np.log((fewest - delta) / beta.isf(risk, false + 1, len(outside) - false)))
    return float(max(found))
