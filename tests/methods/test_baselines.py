"""The baselines of personalised federated learning, each by what its paper says that it does."""

import numpy as np
import pytest
import torch
from support.members import QUERIES, SHARED, SKEWED, X, Y, accuracy, linear

from cefi import Federation, Wrapper
from cefi.methods.fed_tgp.method import widest_gap

pytestmark = pytest.mark.filterwarnings("ignore::cefi.CefiWarning")
SMALL = {"rounds": 2}


def heard(method, inputs=X, **settings):
    """The federation, and every message of its fit."""
    messages = []

    class Listener(Wrapper):
        def carry(self, message, sender, receiver):
            messages.append(message)
            return message

    devices, settings = linear(SKEWED, inputs), {method: SMALL | settings}
    return Federation(devices, method, settings=settings, wrap=Listener).fit(
        inputs[SHARED]
    ), messages


def sent(messages, operation, name):
    return [m[name] for m in messages if m.operation == operation and name in m.tensors]


@pytest.mark.parametrize("inputs", [X, 1000 * X + 1e5])
@pytest.mark.parametrize("method", ["fed_md", "fed_proto", "fed_tgp", "fed_gh", "self_training"])
def test_each_is_good_at_home_on_data_of_any_scale(method, inputs):
    at_home = QUERIES[Y[QUERIES] < 4]
    found = heard(method, inputs)[0].predict(inputs[at_home]).labels
    assert (found == Y[at_home]).mean() > 0.9


def test_fed_md_teaches_classes_that_self_training_cannot():
    alone, messages = heard("self_training")
    assert accuracy(alone) <= (Y[QUERIES] < 4).mean() < accuracy(heard("fed_md")[0]) - 0.1
    assert not any(len(SHARED) in tensor.shape for m in messages for tensor in m.tensors.values())


def test_fed_md_sends_one_consensus_to_all_in_each_round():
    first, same, second, _ = sent(heard("fed_md")[1], "digest", "scores")
    assert torch.equal(first, same) and not torch.equal(first, second)


def test_a_prototype_is_the_mean_of_its_holders_means_by_their_counts():
    messages = heard("fed_proto", rounds=1)[1]
    means, counts = (sent(messages, "tell_means", key) for key in ("prototypes", "class_counts"))
    # The leader's own message does not cross, and it holds no fours.
    wanted = np.average([mean[4] for mean in means], axis=0, weights=[n[4] for n in counts])
    np.testing.assert_allclose(sent(messages, "approach", "prototypes")[0][4], wanted, atol=1e-5)


def test_fed_tgps_margin_is_the_widest_gap_between_a_held_class_and_its_nearest():
    centres = torch.tensor([[0.0, 2, 10, 0], [0, 4, 0, 0]])[:, :, None]
    counts = torch.tensor([[1.0, 9, 1, 0], [0, 1, 0, 0]])
    assert widest_gap(centres, counts) == 10 - 3  # each holder of a class counts alike


def test_fed_tgps_prototypes_classify_the_means_and_a_margin_widens_their_lead():
    def leads(most_margin):
        messages = heard("fed_tgp", rounds=1, most_margin=most_margin)[1]
        means = sent(messages, "tell_means", "prototypes")[0][2:]
        nearest = torch.cdist(means, sent(messages, "approach", "prototypes")[0]).sort()
        assert nearest.indices[:, 0].tolist() == [2, 3, 4, 5]
        return nearest.values[:, 1] - nearest.values[:, 0]

    assert leads(100).mean() > leads(0).mean()


def test_fed_ghs_header_classifies_the_means_that_it_was_sent():
    messages = heard("fed_gh", rounds=1)[1]
    weight, bias = (sent(messages, "take_header", f"parameters/{k}")[0] for k in ("weight", "bias"))
    means = sent(messages, "tell_means", "prototypes")[0][2:]
    assert (means @ weight.T + bias).argmax(1).tolist() == [2, 3, 4, 5]


def test_fine_tuning_gives_each_client_a_model_of_its_own():
    settings = {"fed_et": {"rounds": 2, "server": "mlp", "optimiser": "adam"}}
    plain, tuned = (
        Federation(linear(SKEWED), method, settings=settings).fit(X[SHARED])
        for method in ("fed_avg", "fed_avg_ft")
    )
    first, second = (plain.predict(X[QUERIES], k).probabilities for k in (0, 1))
    np.testing.assert_allclose(first, second, atol=1e-6)
    lacked = [tuned.predict(X[QUERIES], k).probabilities[:, 4:].mean() for k in (0, 1)]
    assert lacked[0] < first[:, 4:].mean() < lacked[1]
