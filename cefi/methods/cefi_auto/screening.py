"""Whether a peer harms the origin, judged on the origin's own labelled rows.

Each peer is tried beside the origin alone, so two bad peers cannot hide each other.
"""

import torch
from torch import Tensor

from cefi.methods.cefi_auto.mixture import Components
from cefi.methods.common.additive import FEWEST_RECORDS

KEPT, CONTRADICTS, OVERRULES = range(3)
REASONS = (
    "",
    "it gives other labels to the classes that both hold",
    "it overrules the right answer on many of the origin's rows",
)
COLUMNS = ("reason", "alone", "with_peer")
SURE = 2.5  # standard errors by which the rows that it spoils outnumber those that it mends
LEAST_AGREEMENT = 0.4  # the accuracy of a peer's means on common classes, under which it is wrong
LEAST_HARM = 0.05  # in accuracy, for which a peer that is wrong is dropped
MOST_HARM = 0.4  # in accuracy, for which any peer is dropped
LEAST_LIKENESS = 0.05  # the mean cosine of a peer's scores with the own model's, on common classes


def screen(likelihoods: Tensor, labels: Tensor, parts: Components, sites: int) -> Tensor:
    """`[sites, COLUMNS]`, from `[N, M]` log-likelihoods and the rows' classes.

    An honest peer may cost some accuracy too: its mix of classes differs, or one of its classes
    looks like one of the origin's. So harm alone must be gross, and otherwise the peer must also be
    wrong about the classes that both hold, each of which counts alike.
    """
    classes = int(max(parts.classes.max(), labels.max())) + 1
    plain = likelihoods.new_full((len(labels), sites, classes), -torch.inf)
    plain[:, parts.sites, parts.classes] = likelihoods
    weights = likelihoods.new_zeros(sites, classes)
    weights[parts.sites, parts.classes] = parts.weights
    scores = plain + weights.log()

    def right(logits: Tensor) -> Tensor:
        return (logits.argmax(2) == labels[:, None]).float()

    alone, beside = right(scores[:, :1]), right(torch.logaddexp(scores[:, :1], scores))
    harm, sizes = alone - beside, labels.bincount(minlength=classes)
    is_common = ((weights > 0) & (sizes >= FEWEST_RECORDS)).T[labels]
    shares = is_common / sizes[labels, None]
    shares = shares / shares.sum(0).clamp(min=1e-9)

    def is_sure(changes: Tensor) -> Tensor:
        return changes.sum(0) > SURE * changes.abs().sum(0).sqrt()

    is_wrong = (shares * right(plain)).sum(0) < LEAST_AGREEMENT
    contradicts = is_wrong & ((shares * harm).sum(0) > LEAST_HARM) & is_sure(harm * is_common)
    overrules = (harm.mean(0) > MOST_HARM) & is_sure(harm)
    reasons = torch.where(contradicts, CONTRADICTS, torch.where(overrules, OVERRULES, KEPT))
    return torch.stack([reasons, alone.mean().expand(sites), beside.mean(0)], 1)


def screen_by_model(parts: Components, sites: int) -> Tensor:
    """Gives `[sites, COLUMNS]` with no accuracies, for an origin that has a model and no rows.

    A peer contradicts it if their scores of the shared set are unrelated, or opposed, for the
    classes that both hold.
    """
    scores = parts.scores - parts.scores.mean(0)
    directions, is_own = torch.nn.functional.normalize(scores, dim=0), parts.sites == 0
    are_alike = parts.classes[is_own, None] == parts.classes
    cosines = (directions[:, is_own].T @ directions * are_alike).sum(0)
    members = torch.eye(sites).to(cosines)[parts.sites]
    common = are_alike.any(0).to(cosines) @ members
    verdicts = cosines.new_full((sites, len(COLUMNS)), torch.nan)
    verdicts[:, 0] = torch.where(cosines @ members < LEAST_LIKENESS * common, CONTRADICTS, KEPT)
    return verdicts
