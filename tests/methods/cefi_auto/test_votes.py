"""The message that rests on a model's scores: of a member without data, or on sparse text."""

import numpy as np
import pytest
import torch
from sklearn.datasets import load_digits
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from support.tables import measured, member, sent_by_second

from cefi import CefiError, CefiWarning, Device, Federation
from cefi.protocol.messages import to_json

(FRAME, ILL), SHARED = measured(300, 1), measured(600, 9)[0]
X, Y = load_digits(return_X_y=True)
MODEL = LogisticRegression().fit(FRAME, ILL)


def sent(shared=SHARED, secret=1, noise=1.75):
    devices = [member(measured(300, 0)), Device.from_sklearn(MODEL, secret=secret)]
    return sent_by_second(devices, shared, settings={"auto": {"noise": noise}})["scores"]


def test_the_scores_are_no_function_of_a_linear_models_logit():
    logits, scores = MODEL.decision_function(SHARED), sent()[:, 1].numpy()
    steps = np.diff(scores[logits.argsort()])
    assert (steps < 0).mean() > 0.4 and np.corrcoef(logits, scores)[0, 1] > 0.5


def test_the_noise_is_secret_and_the_same_in_any_order_of_the_shared_set():
    first, order = sent(), np.random.default_rng(0).permutation(len(SHARED))
    torch.testing.assert_close(sent(SHARED.iloc[order]), first[order], atol=1e-4, rtol=0)
    assert not torch.allclose(sent(secret=2), first, atol=0.05)


def test_two_noise_levels_do_not_cancel_and_more_are_refused():
    exact = sent(noise=0)
    noise = sent() - exact
    assert (2 * noise - (sent(noise=3.5) - exact)).std() > noise.std()
    devices = [member(measured(300, 0)), Device.from_sklearn(MODEL, release_limit=1)]
    Federation(devices).fit(SHARED)
    with pytest.raises(CefiError, match="already sent 1 different"):
        Federation(devices, settings={"auto": {"noise": 2}}).fit(SHARED)


@pytest.mark.parametrize("has_counts", [True, False])
def test_a_class_of_one_record_is_not_told(has_counts):
    rows = [*np.flatnonzero(Y[:400] < 5), np.flatnonzero(Y == 5)[0]]
    counts = np.unique(Y[rows], return_counts=True)[1].tolist() if has_counts else None
    first, second = (LogisticRegression(max_iter=500).fit(X[r], Y[r]) for r in (slice(99), rows))
    devices = [
        Device.from_sklearn(first, data=(X[:99], Y[:99])),
        Device.from_sklearn(second, class_counts=counts),
    ]
    if has_counts:
        told = sent_by_second(devices, X[900:1400])
    else:
        with pytest.warns(CefiWarning, match=r"tells nothing of the classes \[5\]"):
            told = sent_by_second(devices, X[900:1400])
    assert to_json(told["class_names"]) == [0, 1, 2, 3, 4]


def test_a_message_on_sparse_text_does_not_carry_the_models_exact_scores():
    rng = np.random.default_rng(0)
    texts = np.array([" ".join(map(str, row)) for row in rng.integers(100, 800, (700, 30))], object)
    parts = [(texts[rows], rng.integers(2, size=100)) for rows in np.split(np.arange(200), 2)]
    devices = [
        member(part, make_pipeline(TfidfVectorizer(), LogisticRegression())) for part in parts
    ]
    scores, risks = sent_by_second(devices, texts[200:])["scores"], devices[1].run(texts[200:])[1]
    assert abs(np.corrcoef(scores[:, 1], np.asarray(risks)[:, 1])[0, 1]) < 0.4
