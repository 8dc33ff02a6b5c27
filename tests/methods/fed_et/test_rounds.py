from pathlib import Path

import pytest
import torch
from support.runs import accuracy, jobs_of, run_here, suite
from support.wires import tap

from cefi import Device, fed_et_loss
from cefi.api.participant import DeviceParticipant
from cefi.bench.results.reader import read_table
from cefi.methods.assemble import MethodClass
from cefi.methods.catalogue import MethodRef, Settings
from cefi.methods.fed_et.method import EnsembleTransfer
from cefi.models import checkpoints, training
from cefi.models.training import snapshot
from cefi.protocol.node import SERVER

CPU = torch.device("cpu")
BRIEF = {
    **{"form": "paper", "optimiser": "adam", "server_lr": None},
    **{"client_steps": 4, "server_steps": 4, "batch_size": 8, "lr": 0.03},
    **{"representation_width": 8, "server": "cnn", "clients": ["cnn", "mlp"]},
}


class Played:
    """A server, and what crosses in its first round."""

    def __init__(self, method="fed_et", clients=4, lacking=None, **settings):
        torch.manual_seed(0)
        inputs, labels, self.seen = torch.rand(200, 1, 8, 8), torch.arange(200) % 3, []

        labels[labels == lacking] = 0

        def participant(k=0):
            data = (inputs[k : 10 + 2 * k], labels[k : 10 + 2 * k])
            return DeviceParticipant(Device(abs, abs, range(3), data=data), CPU, inputs[150:])

        members = {k: participant(k) for k in range(clients)}
        options = Settings(fed_et={**BRIEF, **settings})
        cluster = MethodClass.of(MethodRef.of(method)).cluster(
            options, members, participant, 0, CPU, tap(self.seen)
        )
        self.method, self.peers = cluster.instances[SERVER], cluster.peers(SERVER)
        self.ledger = self.peers.ledger
        self.method.open(self.peers)
        self.model_cache = cluster.host.model_cache

    def play(self, round_=0):
        """What each client returned."""
        self.seen.clear()
        self.method.play(round_, self.peers)
        returned = {}
        for sender, _, name, tensor in self.seen:
            if sender != SERVER and name.startswith("parameters/"):
                returned.setdefault(sender, {})[name.removeprefix("parameters/")] = tensor
        return returned


def mean_of(states, prefix, weights=None):
    weights = weights or [1] * len(states)
    return {
        name.removeprefix(prefix): (
            sum(w * state[name].double() for w, state in zip(weights, states, strict=True))
            / sum(weights)
        ).to(value.dtype)
        for name, value in states[0].items()
        if name.startswith(prefix)
    }


@pytest.mark.parametrize("by_size", [False, True])
def test_step_1_sets_the_servers_representation_layer_to_the_clients_mean(by_size):
    found = Played(weigh_by_size=by_size)
    found.method.distil = lambda public, logits, *_: logits[0]
    returned = found.play()
    weights = [10 + client if by_size else 1 for client in returned]
    expected = mean_of(list(returned.values()), "representation.", weights)
    torch.testing.assert_close(found.method.server.representation.state_dict(), expected)


@pytest.mark.parametrize("is_balanced", [False, True])
def test_a_balanced_client_leaves_the_class_that_it_lacks_alone(is_balanced):
    found = Played(
        clients=1, balanced_clients=is_balanced, optimiser="sgd", weight_decay=0, lacking=2
    )
    before = found.method.small["cnn"].representation[3].bias.clone()
    moved = found.play()[0]["representation.3.bias"] - before
    assert (moved.abs() > 1e-6).tolist() == [True, True, not is_balanced]


def test_the_server_may_have_adam_beside_clients_with_sgd():
    found = Played(optimiser="sgd", server_lr=0.002)
    found.play()
    turns = [found.method.server_trainer, found.model_cache["mlp"]]
    optimisers = [turn.learner.optimiser for turn in turns]
    assert [(type(o).__name__, o.lr.item()) for o in optimisers] == [("Adam", 0.002), ("Sgd", 0.03)]


def test_the_teachers_are_scored_in_the_rounds_that_are_asked_for(workdir):
    fed_et = {"rounds": 5, "score_every": 2, "server": "mlp", "client_steps": 8, "server_steps": 8}
    config = suite(
        {"fed_et": {**fed_et, "optimiser": "adam", "lr": 0.01}}, methods=["fed_et", "fed_avg"]
    )
    metrics, rounds = run_here(config), read_table(Path("results/test"), "rounds")
    ours, averaged = (rounds[rounds["method"] == method] for method in ("fed_et", "fed_avg"))
    first, last = ours.iloc[0], ours.iloc[-1]
    assert ours["round"].tolist() == [2, 4, 5] and averaged["small_accuracy"].isna().all()
    assert last["accuracy"] == pytest.approx(accuracy(metrics, "fed_et"))
    assert first["consensus_accuracy"] < last["consensus_accuracy"] > 0.5 < last["small_accuracy"]


def plain_mean_loss(server, clients):
    target = clients.softmax(2).mean(0)
    return torch.nn.functional.kl_div(server.log_softmax(1), target, reduction="batchmean")


@pytest.mark.parametrize(
    ("method", "loss"),
    [
        ("fed_et", lambda server, clients: fed_et_loss(server, clients, 0.5)),
        ("fed_et_lambda0", lambda server, clients: fed_et_loss(server, clients, 0)),
        ("fed_df", plain_mean_loss),
    ],
)
def test_step_2_descends_each_methods_own_loss(method, loss, monkeypatch):
    server = Played(method, server_steps=1, diversity_weight=0.5).method
    public, clients, descended = server.public[:8], 3 * torch.randn(4, 8, 3), []
    expected = loss(server.server.train()(public), clients)
    monkeypatch.setattr(training, "descend", lambda _, found: descended.append(found) or found)
    server.distil(public, clients, torch.arange(8), 0)
    assert [found.item() for found in descended] == pytest.approx([expected.item()], rel=1e-4)


def test_step_3_averages_each_architecture_and_hands_the_representation_layer_back():
    found = Played()
    small, returned = found.method.small, found.play()
    for name, members in {"cnn": (0, 2), "mlp": (1, 3)}.items():
        expected = mean_of([returned[k] for k in members], "body.")
        torch.testing.assert_close(small[name].body.state_dict(), expected)
    assert any("running_var" in name for name in returned[0])
    for model in small.values():
        expected = found.method.server.representation.state_dict()
        torch.testing.assert_close(model.representation.state_dict(), expected)


def test_an_architecture_that_no_client_trained_keeps_its_body():
    found = Played(clients=1)
    idle = snapshot(found.method.small["mlp"].body)
    found.play()
    torch.testing.assert_close(found.method.small["mlp"].body.state_dict(), idle)


def test_fed_avg_weights_clients_by_their_samples():
    found = Played("fed_avg")
    returned = found.play()
    expected = mean_of([returned[k] for k in range(4)], "", [10, 11, 12, 13])
    torch.testing.assert_close(found.method.server.state_dict(), expected)


def test_only_sampled_clients_train_and_their_weights_are_counted_both_ways():
    found = Played(clients=60, clients_per_round=3)
    returned = found.play()
    assert len(returned) == 3 and len(found.model_cache) <= 2  # no model for each client
    sizes = [value.nbytes for state in returned.values() for value in state.values()]
    assert found.ledger["parameters"] == 2 * sum(sizes)
    assert found.play(1).keys() != returned.keys()


def test_an_interrupted_run_resumes_to_the_same_result_and_beats_solo(workdir, monkeypatch):
    settings = {"rounds": 5, "server": "mlp", "client_steps": 20, "server_steps": 30, "lr": 0.01}
    settings |= {"optimiser": "adam", "server_lr": None}
    config = suite({"fed_et": settings}, methods=["solo", "fed_et"])
    whole = run_here(config)
    assert accuracy(whole, "fed_et") > accuracy(whole, "solo") + 0.1

    for job in (*jobs_of(config, "federate"), *jobs_of(config, "score")):
        Path(job.record).unlink()
    play, rounds = EnsembleTransfer.play, []

    def dying_once(self, round_, peers):
        rounds.append(round_)
        play(self, round_, peers)
        if rounds == [0, 1, 2]:
            raise KeyboardInterrupt

    monkeypatch.setattr(checkpoints, "INTERVAL", 0)
    monkeypatch.setattr(EnsembleTransfer, "play", dying_once)
    with pytest.raises(KeyboardInterrupt):
        run_here(config)
    assert run_here(config).equals(whole)
    assert rounds == [0, 1, 2, 2, 3, 4]
