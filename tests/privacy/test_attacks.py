"""Each attack succeeds on a planted leak, and fails on noise."""

import numpy as np
import pytest
import torch
from skimage.metrics import structural_similarity
from sklearn.metrics import roc_curve

from cefi import CefiError, Message
from cefi.methods.catalogue import Settings
from cefi.privacy import extraction, inversion, membership
from cefi.privacy.attack_setup import Intercepted
from cefi.privacy.likeness import likeness
from cefi.privacy.pairs import recoloured
from cefi.privacy.reconstruction import Samples
from cefi.privacy.transcript import by_sample

BRIEF = Settings(attack={"epochs": 6, "channels": 4, "batch_size": 32})


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


def heard(codes, secrets):
    return Intercepted(codes[300:], codes[:300], secrets[:300], None, BRIEF, 0)


def recovered(attack, codes, inputs):
    samples = Samples(inputs[300:], inputs[:300])
    guesses = attack(heard(codes, torch.cat([samples.shared, samples.queries.nan_to_num()])))
    return samples.measured(guesses)["variance_recovered"]


@pytest.mark.parametrize("name", ["nearest", "ridge", "kernel", "decoder"])
def test_images_are_rebuilt_only_from_codes_that_hold_them(name):
    attack, secrets = getattr(inversion, name), torch.rand(400, 1, 2, 2)
    images = torch.nn.functional.interpolate(secrets, size=10)
    leak = secrets.flatten(1) @ torch.randn(4, 12) * 1e4 + 1e5
    assert recovered(attack, leak, images) > 0.75
    assert recovered(attack, torch.rand(400, 12), images) < 0.02


def test_the_decoder_and_the_kernel_find_what_is_not_linear():
    codes = torch.randn(400, 2)
    images = (codes.abs() / 3).clamp(max=1)[:, None, :, None].expand(-1, 1, 2, 8).repeat(1, 1, 4, 1)
    assert recovered(inversion.ridge, codes, images) < 0.05
    assert min(recovered(a, codes, images) for a in (inversion.kernel, inversion.decoder)) > 0.3


def test_each_column_of_a_table_counts_alike_and_gaps_do_no_harm():
    codes = torch.randn(400, 2)
    table = torch.stack([codes[:, 0] * 1e-3, torch.randn(400) * 1e6, torch.ones(400)], 1) + 5
    table[::50, 0] = torch.nan
    assert recovered(inversion.ridge, codes, table) == pytest.approx(0.5, abs=0.15)


def test_raw_inputs_count_as_wholly_revealed_however_wide():
    inputs = torch.randn(400, 900)
    assert recovered(inversion.ridge, inputs, inputs) > 0.99


def test_estimates_of_another_spread_are_brought_to_that_of_the_queries():
    secrets = torch.randn(2000, 3)
    codes = secrets @ torch.randn(3, 3)
    estimates = 0.2 * codes[:1000] + 5
    assert (recoloured(estimates, codes[1000:]) - codes[:1000]).std() < 0.1 * codes.std()


def test_the_measures_are_scikit_images():
    images, guesses = np.random.default_rng(0).random((2, 70, 3, 9, 12), np.float32)
    guesses = (images + guesses) / 2
    pairs = zip(images, guesses, strict=True)
    wanted = [structural_similarity(*pair, data_range=1, channel_axis=0) for pair in pairs]
    assert likeness(images, guesses)["ssim"] == pytest.approx(np.mean(wanted), abs=1e-4)
    assert likeness(images, images) == {"rmse": 0, "ssim": pytest.approx(1)}


def test_a_hidden_attribute_is_read_only_where_it_shows():
    subjects, noise = torch.randint(10, (400,)), torch.randn(400, 16)
    leak = noise + 2 * torch.randn(10, 16)[subjects]
    right = [(inversion.forest(heard(c, subjects)) == subjects[300:]).sum() for c in (leak, noise)]
    assert right[0] > 95 and right[1] < 20


def test_a_classifier_is_copied_the_better_the_more_it_answers():
    features = torch.randn(800, 10)
    logits = features @ torch.randn(10, 4)

    def agreement(answers, count):
        answered = extraction.Answered(answers[:count], features[:count], features[300:], None)
        return (extraction.copy(answered) == logits[300:].argmax(1)).float().mean()

    assert 0.4 < agreement(logits, 10) < agreement(logits, 300) > 0.9
    assert agreement(torch.randn(300, 4), 300) < 0.4
    assert extraction.budgets(300) == [10, 30, 100, 300] and extraction.budgets(4) == [4]


@pytest.mark.parametrize("source", ["replies", "shared_scores"])
@pytest.mark.parametrize("trace", [1, 0])
def test_members_are_found_only_where_they_leave_a_trace(source, trace):
    labels, is_in = torch.randint(3, (200,)), membership.membership_masks(8, 200, 0)
    features, shared, ease = torch.randn(200, 150), torch.randn(400, 150), 500 * torch.randn(200, 3)
    signals = []
    for members in torch.tensor(is_in):
        marks = trace * members[:, None] * torch.nn.functional.one_hot(labels).float()
        told = {
            "replies": ease + 4 * marks + torch.randn(200, 3),
            "shared_scores": shared @ (features.T @ marks + torch.randn(150, 3)),
        }
        given = dict.fromkeys(told) | {source: told[source]}
        suspects = membership.Suspects(
            labels, features, shared, **given, answers=torch.randn(200, 3), transcript=None
        )
        signals.append(membership.lira(suspects).numpy())
    odds = membership.log_odds(np.stack(signals), is_in, labels.numpy())
    low, high = membership.interval(odds, is_in, 0.01)
    assert low <= membership.true_positives(odds, is_in, 0.01) <= high
    epsilon = membership.least_epsilon(odds, is_in, 1e-5)
    assert (low > 0.1 and epsilon > 1.5) if trace else (low < 0.01 < high and epsilon == 0)


def test_true_positives_are_read_off_the_roc_curve_and_ties_go_by_lot():
    is_in = membership.membership_masks(4, 1000, 0)
    odds = np.random.default_rng(0).normal(size=is_in.shape) + is_in
    false, true, _ = roc_curve(is_in.ravel(), odds.ravel(), drop_intermediate=False)
    wanted = true[false <= 0.01].max()
    assert membership.true_positives(odds, is_in, 0.01) == pytest.approx(wanted, abs=0.003)
    assert membership.true_positives(0 * odds, is_in, 0.01) == pytest.approx(0.01)


def test_the_least_epsilon_is_close_under_that_of_randomised_response():
    is_in, rng = membership.membership_masks(40, 1000, 0), np.random.default_rng(0)
    told = is_in ^ (rng.random(is_in.shape) < 1 / (1 + np.e**2))
    assert 1.8 < membership.least_epsilon(told + rng.random(is_in.shape) / 2, is_in, 1e-5) < 2


def test_queries_are_read_in_batches_and_rounds_and_never_passed_over():
    rows = torch.randn(6, 2)
    messages = [Message("a", {"x": part}) for part in (*rows.split(4), *(2 * rows).split(5))]
    assert torch.equal(by_sample(messages, 6), torch.cat([rows, 2 * rows], 1))
    assert by_sample([], 6) is None
    with pytest.raises(CefiError, match="a row for each query"):
        by_sample([Message("a", {"x": rows.T})], 6)
