"""Signals of membership from how near a record lies to the rows that the victim has told of."""

import torch
from torch import Tensor

from cefi.privacy.membership import Suspects

NEIGHBOURS = (1, 4, 16, 64)


def nearest_record(suspects: Suspects) -> Tensor:
    """Gives `[N, K]` signals by the distance to the nearest record.

    They are the distances to the nearest of the victim's made-up rows, and to the nearest shared
    sample that it scores highest for the suspect's label, and its scores of the nearest samples.
    """
    features, labels = suspects.features, suspects.labels
    signals = [features.new_zeros(len(features))]  # all that is left if nothing was told
    if (rows := suspects.made_up) is not None:
        signals += _means_of_first(torch.cdist(features, rows).sort(1).values)
    if (told := suspects.shared_scores) is not None:
        distances = torch.cdist(features, suspects.shared_features)
        is_claimed = told.argmax(1) == labels[:, None]
        signals.append(distances.where(is_claimed, distances.max()).amin(1))
        scores = told.T[labels]
        signals += _means_of_first(scores.gather(1, distances.argsort(1)))
        nearness = distances.square().mean(1, keepdim=True) - distances.square()
        signals.append((nearness * scores).mean(1))
    return torch.stack(signals, 1)


def _means_of_first(values: Tensor) -> list[Tensor]:
    return [values[:, :count].mean(1) for count in NEIGHBOURS]
