from pathlib import Path

import pytest
import torch
from support.runs import accuracy, jobs_of, run_here, suite

from cefi.core.recipes import TRAINERS
from cefi.core.settings import Settings
from cefi.methods.federated.fed_avg import FedAvg
from cefi.methods.federated.rounds import Client
from cefi.methods.federated.transfer import EnsembleTransfer
from cefi.models import heads
from cefi.models.training import snapshot

BRIEF = {
    "client_steps": 4,
    "server_steps": 4,
    "batch_size": 8,
    "representation_width": 8,
    "lr": 0.03,
}


def federation(kind=EnsembleTransfer, method="fed_et", clients=4, **settings):
    """Records what each client returns. Nobody uses the architecture `idle`."""
    torch.manual_seed(0)
    inputs, labels = torch.rand(200, 1, 8, 8), torch.arange(200) % 3
    members = [Client(["cnn", "mlp"][k % 2], torch.arange(10 + k) + k) for k in range(clients)]
    builders = {"cnn": heads.cnn, "mlp": heads.mlp, "idle": heads.mlp}
    options = Settings(fed_et={**BRIEF, **settings})
    found = kind(
        builders, heads.cnn, members, inputs, labels, inputs[150:], 3, options, TRAINERS[method], 0
    )
    found.returned, turn = {}, found.client_turn

    def recording(model, start, index, round_):
        state = turn(model, start, index, round_)
        found.returned[index] = {name: value.clone() for name, value in state.items()}
        return state

    found.client_turn = recording
    return found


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


def test_step_1_sets_the_servers_representation_layer_to_the_clients_mean():
    found = federation()
    found.distil = lambda *args: None
    found.play(0)
    expected = mean_of(list(found.returned.values()), "representation.")
    torch.testing.assert_close(found.server.representation.state_dict(), expected)


def test_step_2_trains_the_server_by_each_methods_loss():
    bodies = [snapshot(federation().server.body)["1.weight"]]
    for method in ("fed_et", "fed_et_lambda0", "fed_df"):
        found = federation(method=method)
        found.play(0)
        assert not any(torch.equal(found.server.body[1].weight, other) for other in bodies)
        bodies.append(found.server.body[1].weight)


def test_step_3_averages_each_architecture_and_hands_the_representation_layer_back():
    found = federation()
    idle = snapshot(found.small["idle"].body)
    found.play(0)
    for name, members in {"cnn": (0, 2), "mlp": (1, 3)}.items():
        expected = mean_of([found.returned[k] for k in members], "body.")
        torch.testing.assert_close(found.small[name].body.state_dict(), expected)
    assert any("running_var" in name for name in found.returned[0])
    torch.testing.assert_close(found.small["idle"].body.state_dict(), idle)
    for model in found.small.values():
        expected = found.server.representation.state_dict()
        torch.testing.assert_close(model.representation.state_dict(), expected)


def test_fed_avg_weights_clients_by_their_samples():
    found = federation(FedAvg, "fed_avg")
    found.play(0)
    expected = mean_of([found.returned[k] for k in range(4)], "", [10, 11, 12, 13])
    torch.testing.assert_close(found.server.state_dict(), expected)


def test_only_sampled_clients_train_and_their_weights_are_counted_both_ways():
    found = federation(clients=60, clients_per_round=3)
    found.play(0)
    assert len(found.returned) == 3 and len(found.models) == 4  # no model for each client
    sizes = [value.nbytes for state in found.returned.values() for value in state.values()]
    assert found.channel.ledger == {"parameters": 2 * sum(sizes)}
    assert found.sample(0) != found.sample(1)


def test_an_interrupted_run_resumes_to_the_same_result_and_beats_solo(workdir, monkeypatch):
    settings = {"rounds": 5, "server": "mlp", "client_steps": 20, "server_steps": 30, "lr": 0.01}
    config = suite({"fed_et": settings}, methods=["solo", "fed_et"])
    whole = run_here(config)
    assert accuracy(whole, "fed_et") > accuracy(whole, "solo") + 0.1

    for job in (*jobs_of(config, "federate"), *jobs_of(config, "score")):
        Path(job.record).unlink()
    play, rounds = EnsembleTransfer.play, []

    def dying_once(self, round_):
        rounds.append(round_)
        play(self, round_)
        if rounds == [0, 1, 2]:
            raise KeyboardInterrupt

    monkeypatch.setattr(EnsembleTransfer, "play", dying_once)
    with pytest.raises(KeyboardInterrupt):
        run_here(config)
    assert run_here(config).equals(whole)
    assert rounds == [0, 1, 2, 2, 3, 4]
