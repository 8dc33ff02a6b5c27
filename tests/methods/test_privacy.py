"""The guarantee of `privacy.epsilon`: the noise's size and source, and all that a device sends."""

import math

import numpy as np
import pytest
import torch
from scipy.stats import kstest, norm
from support.members import OWN, QUERIES, SHARED, X, Y, accuracy
from support.runs import run_here, suite

from cefi import CefiError, CefiWarning, Device, Federation, Wrapper
from cefi.methods.common.noise import COUNT_WEIGHT, Mechanism, noise_multiplier
from cefi.protocol.messages import to_json

PRIVATE = {"privacy": {"epsilon": 4}}


def device(rows, head=np.asarray, **options):
    classes = sorted(set(Y[rows]))

    def tail(features):
        return np.zeros((len(features), len(classes)))

    return Device(head, tail, classes, data=(X[rows], Y[rows]), **options)


def disjoint(**options):
    return [device(OWN[Y[OWN] // 2 == k], **options) for k in range(3)]


def sent_by_device_1(devices):
    """Every message of a fit that has any content."""
    sent = []

    class Listener(Wrapper):
        def carry(self, message, sender, receiver):
            sent.extend([message.tensors] if sender == 1 and message.tensors else [])
            return message

    return sent, Federation(devices, "cefi_moments", settings=PRIVATE, wrap=Listener).fit(X[SHARED])


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(("epsilon", "delta"), [(0.3, 1e-5), (1, 1e-5), (4, 1e-6)])
def test_opacus_finds_the_same_epsilon(epsilon, delta):
    from opacus.accountants import PRVAccountant

    accountant, mechanism = PRVAccountant(), Mechanism.of(epsilon, delta)
    sensitivity = math.hypot(1, COUNT_WEIGHT)
    accountant.step(noise_multiplier=mechanism.deviation / sensitivity, sample_rate=1)
    # Its figure is an upper bound, within 0.01.
    assert epsilon <= accountant.get_epsilon(delta / 2) <= epsilon + 0.025
    lone_class = norm.sf(mechanism.threshold, scale=mechanism.deviation / COUNT_WEIGHT)
    assert math.exp(epsilon) * lone_class == pytest.approx(delta / 2)


@pytest.mark.parametrize(("epsilon", "delta"), [(0.001, 1e-15), (1000, 0.09)])
def test_the_ends_of_the_allowed_range_can_be_calibrated(epsilon, delta):
    assert noise_multiplier(epsilon, delta) > noise_multiplier(1.1 * epsilon, delta) > 0
    assert math.isfinite(Mechanism.of(epsilon, delta).threshold)


def test_the_noise_on_counts_and_sums_is_gaussian_of_the_stated_size():
    mechanism, labels = Mechanism.of(1, 1e-5), torch.arange(300).repeat(100)
    counts, sums = mechanism.release(torch.zeros(len(labels), 8), labels, 300, b"secret")
    for noise in ((counts - 100) * COUNT_WEIGHT, sums.flatten()):
        assert kstest(noise / mechanism.deviation, "norm").pvalue > 0.01
        assert noise.std() == pytest.approx(mechanism.deviation, rel=0.1)


def test_a_huge_record_moves_a_sum_by_no_more_than_1():
    quiet, features = Mechanism(deviation=0, threshold=0), torch.tensor([[0.3, 0], [0, 1e9]])
    _, sums = quiet.release(features, torch.zeros(2).long(), 1, b"")
    assert sums.tolist() == [pytest.approx([0.3, 1])]


def test_the_same_question_gets_the_same_noise_and_another_its_own():
    mechanism, labels = Mechanism.of(1, 1e-5), torch.zeros(100).long()
    asked = [(0, b"a"), (0, b"a"), (0, b"b"), (1e-6, b"a")]
    first, again, *others = (
        mechanism.release(torch.full((100, 50), size), labels, 1, key)[1] for size, key in asked
    )
    assert torch.equal(first, again) and all((first - other).std() > 3 for other in others)


@pytest.mark.filterwarnings("ignore::cefi.CefiWarning")
def test_a_device_sends_one_noisy_message_that_the_seed_does_not_decide():
    ((first,), federation), ((second,), _) = (sent_by_device_1(disjoint()) for _ in range(2))
    assert set(first) == {"class_names", "class_counts", "scores"}
    assert (first["class_counts"] != second["class_counts"]).all()
    assert accuracy(federation) > 0.7


@pytest.mark.filterwarnings("ignore::cefi.CefiWarning")
def test_the_class_of_a_single_record_is_withheld_but_its_holder_knows_it():
    devices = disjoint()[:2]
    devices[1] = device(np.append(OWN[Y[OWN] // 2 == 1], OWN[Y[OWN] == 5][0]))
    with pytest.warns(CefiWarning, match=r"tells nothing of the classes \[5\]"):
        (sent,), federation = sent_by_device_1(devices)
    assert to_json(sent["class_names"]) == [2, 3]
    known = [federation.predict(X[QUERIES], origin).classes for origin in range(2)]
    assert known == [[0, 1, 2, 3], [0, 1, 2, 3, 5]]


@pytest.mark.filterwarnings("ignore::cefi.CefiWarning")
def test_devices_too_small_to_tell_anything_answer_alone():
    devices = [device(OWN[Y[OWN] // 2 == k][:4]) for k in range(2)]
    (sent,), federation = sent_by_device_1(devices)
    assert list(sent) == ["class_names"] and to_json(sent["class_names"]) == []
    assert set(federation.predict(X[QUERIES], 1).labels) <= {2, 3}


@pytest.mark.filterwarnings("ignore::cefi.CefiWarning")
def test_a_head_that_may_have_seen_the_data_is_refused_unless_it_is_declared_public():
    with pytest.raises(CefiError, match="guarantees nothing"):
        sent_by_device_1(disjoint(head=np.sqrt))
    assert sent_by_device_1(disjoint(head=np.sqrt, public_head=True))[0]


def test_no_other_method_takes_an_epsilon():
    with pytest.raises(
        CefiError, match="only cefi_auto and cefi_moments are differentially private"
    ):
        Federation(disjoint(), "cefi_plus", settings=PRIVATE)


@pytest.mark.filterwarnings("ignore::cefi.CefiWarning")
def test_the_benchmark_marks_every_row_that_has_an_epsilon_and_no_guarantee(workdir):
    methods = ["solo", "cefi_moments"]
    metrics = run_here(suite(PRIVATE, encoders=["mlp", "random"], methods=methods))
    private = metrics[~metrics["marks"].str.contains("not private")]
    assert set(zip(private["encoders"], private["method"], strict=True)) == {("random", methods[1])}
    assert private["marks"].str.contains("privacy.epsilon=4").all()
