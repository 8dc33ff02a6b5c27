"""The closed forms for a left-out row, against real refits without that row."""

import pytest
import torch
from torch.nn.functional import one_hot

from cefi.methods.cefi_auto.claims import Claims, Site, joined
from cefi.methods.cefi_auto.mixture import Components, Mixture
from cefi.methods.cefi_auto.own_rows import Moments
from cefi.methods.cefi_auto.regression import PeerLabels, Regression, predicted
from cefi.methods.cefi_auto.view import COLUMNS

CLASSES, WIDTH = 3, 20


def rows(count, seed):
    labels = torch.arange(count) % CLASSES
    noise = torch.randn(count, WIDTH, generator=torch.Generator().manual_seed(seed))
    return 0.8 * (noise + 1.5 * one_hot(labels, WIDTH) - 0.5 * (torch.arange(WIDTH) < 3)), labels


SHARED, (VIEW, LABELS) = rows(90, 0)[0], rows(24, 1)
ALL = torch.ones(len(LABELS), dtype=torch.bool)


def claims(moments):
    scores = SHARED @ (moments.sums / moments.counts[:, None]).T.float()
    return Claims([Site([*range(CLASSES)])], moments.counts.float(), scores)


def fitted(kept):
    own, peer = Moments.of(VIEW[kept], LABELS[kept], CLASSES), Moments.of(*rows(21, 2), CLASSES)
    parts = Components.of(joined([(0, claims(own)), (1, claims(peer))]), [*range(CLASSES)])
    mixture = Mixture(parts, SHARED, own, COLUMNS, noise=0)
    return mixture, parts, own


def without(row):
    return torch.arange(len(LABELS)) != row


def test_the_regression_is_exact():
    peers = PeerLabels.of(fitted(ALL)[1], CLASSES)
    found = Regression(SHARED, peers, fitted(ALL)[2]).left_out(VIEW, LABELS, ALL)
    for row in range(len(LABELS)):
        weights = Regression(SHARED, peers, fitted(without(row))[2]).weights
        torch.testing.assert_close(found[row], predicted(weights, VIEW[[row]])[0])


@pytest.mark.parametrize("as_told", [True, False])
def test_the_mixture_removes_most_of_a_rows_pull_on_itself(as_told):
    def likelihoods(kept, are_fitted):
        found = fitted(kept)[0].left_out(VIEW, LABELS, are_fitted, as_told)
        return found - found.mean(1, keepdim=True)

    real = torch.stack([likelihoods(without(row), ~ALL)[row] for row in range(len(LABELS))])
    plain, left_out = likelihoods(ALL, ~ALL), likelihoods(ALL, ALL)
    pull, left = ((found - real).gather(1, LABELS[:, None]) for found in (plain, left_out))
    assert pull.mean() > 0.4 and left.mean().abs() < 0.4 * pull.mean()
    assert (left_out - real).square().mean() < 0.5 * (plain - real).square().mean()


def test_a_class_of_one_record_and_its_copies_is_in_no_sum():
    jitter = 1e-3 * torch.randn(20, WIDTH, generator=torch.Generator().manual_seed(0))
    view, labels = torch.cat([VIEW, SHARED[:1] + jitter]), torch.tensor([*LABELS, *[3] * 20])
    found, wanted = Moments.of(view, labels, 4), Moments.of(VIEW, LABELS, 4)
    torch.testing.assert_close(vars(found), vars(wanted))
