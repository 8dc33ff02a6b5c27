"""Attacks and defences in the benchmark."""

from functools import partial
from pathlib import Path

import pytest
import torch
from support.members import QUERIES, QUICK, SHARED, SKEWED, X, linear
from support.members import SETTINGS as BRIEF
from support.runs import accuracy, jobs_of, run_here, suite

from cefi import CefiError
from cefi.api.participant import DeviceParticipant
from cefi.api.resolved import ResolvedMethod
from cefi.bench.plan.plan import load_plan
from cefi.bench.results.reader import read_table
from cefi.privacy.attack_setup import AttackSetup

AUTO = {"methods": "cefi_auto"}
HEART = {"dataset": "heart", "partition": "natural", **AUTO}
PLUGINS = """
import torch
from cefi import Ensemble, operation

class Blab(Ensemble):
    def fit(self, peers):
        pass

    def poll(self, inputs, peers):
        replies = peers.ask_all("look", {"picture": self.node.me.packed(inputs)})
        return {k: reply["verdict"] for k, reply in replies.items()}

    @operation
    def look(self, message):
        return {"verdict": self.node.me.logits(self.node.me.unpacked(message["picture"]))}

def blank(heard):
    return torch.zeros(len(heard.messages), *heard.shared.shape[1:])
"""


def scene_of(method, party=0, **settings):
    chosen, cpu = ResolvedMethod.of(method, BRIEF | settings), torch.device("cpu")
    members = {k: DeviceParticipant(d, cpu, X[SHARED]) for k, d in enumerate(linear(SKEWED))}
    return AttackSetup(
        partial(chosen.method.cluster, chosen.settings, members, None, 0, cpu), party, 1
    )


@pytest.mark.parametrize(("method", "error"), [(QUICK, 1e-3), ("cefi", 0.4)])
def test_the_leader_works_out_the_victims_embeddings_from_the_fit_alone(method, error):
    setup = scene_of(method, ce={**BRIEF["ce"], "batch_size": 128})
    messages, known, rows = setup.intercept(X[QUERIES])
    victim = setup.cluster.instances[1]
    assert torch.equal(messages, victim.embed(X[QUERIES])) and len(rows) > 290
    assert (known - victim.embed(X[SHARED])[rows]).square().mean().sqrt() < error


def test_a_party_has_only_what_reached_it():
    leader, other = scene_of("cefi_moments"), scene_of("cefi_moments", party=2)
    assert leader.told_scores() is not None and leader.intercept(X[QUERIES]) is None
    assert other.told_scores() is None and other.transcript.received("fit", 1) == []


def test_the_transcript_holds_defended_messages():
    messages, known, _ = scene_of(QUICK, defence={"bits": 1}).intercept(X[QUERIES])
    assert len(messages[0].unique()) == len(known[0].unique()) == 2


def test_a_users_method_is_attacked_and_defended_and_a_users_attack_runs(workdir, monkeypatch):
    Path("leaky.py").write_text(PLUGINS)
    monkeypatch.syspath_prepend(workdir)
    metrics = run_here(
        suite(
            {"attack": {"shadows": 4}, "local": {"epochs": 30, "validation_fraction": 0}},
            methods=["solo", "leaky:Blab"],
            rules="soft_vote",
            defences=[{"bits": 1}],
            attacks={
                "reconstruction": ["ridge", "leaky:blank"],
                "extraction": "copy",
                "membership": "lira",
            },
        )
    )
    assert accuracy(metrics, "leaky:Blab") > accuracy(metrics, "leaky:Blab", ablation="bits=1")
    sent = metrics[metrics["method"] != "solo"].groupby("ablation")["query_bytes"].mean()
    assert sent["bits=1"] < sent[""] / 3
    privacy = read_table(Path("results/test"), "privacy")
    assert set(privacy["method"]) == {"leaky:Blab"}
    last = privacy.groupby(["defence", "attack", "metric"]).last()
    ssim = last["value"][:, :, "ssim"]
    assert ssim["none", "ridge"] > 0.99 > ssim["bits=1", "ridge"] > ssim["none", "class_mean"]
    assert ssim["none", "class_mean"] > ssim["none", "nothing"] > ssim["none", "leaky:blank"]
    copy = last.loc["none", "copy", "agreement"]
    assert copy["value"] > copy["baseline"] + 0.2
    assert last["low"]["none", "lira", "tpr_at_1%"] > 0.01


@pytest.mark.filterwarnings("ignore::cefi.CefiWarning")
def test_planted_records_show_without_an_epsilon_and_stay_under_the_bound_with_one(workdir):
    settings = {"privacy": {"epsilon": [1, None]}, "attack": {"planted": 60, "shadows": 8}}
    settings |= {"local": {"epochs": 1}, "moments": {"lift": 0}}
    run_here(
        suite(settings, encoders="random", methods="cefi_moments", attacks={"membership": "lira"})
    )
    rows = read_table(Path("results/test"), "privacy").query("metric == 'least_epsilon'")
    private, plain = rows["value"]
    assert private < 1 < plain


def test_a_defence_trains_no_local_model_again_and_none_changes_no_key():
    plain, both = suite(), suite(defences={"noise": [0.5, 1], "in_fit": False})
    for stage in ("local", "align"):
        assert [job.name for job in jobs_of(both, stage)] == [j.name for j in jobs_of(plain, stage)]
    assert len(jobs_of(both, "cooperate")) == len(jobs_of(plain, "cooperate")) + 2 * 4


@pytest.mark.parametrize(
    ("experiment", "cause"),
    [
        ({"defences": {"bitz": 4}}, "defences: bitz: .*bits"),
        ({"defences": {"bits": 9}}, "defences: bits: Input should be 1, 2"),
        ({"defences": {"covers": "answers"}}, "is no defence"),
        ({"defences": [{"bits": 4}, {"bits": [2, 4]}]}, "listed twice"),
        ({"defences": {"top_k": 1}, "methods": "cefi_moments"}, "sends sums"),
        ({"defences": {"bits": 1}, "encoders": "random"}, "input_sharing needs a defence"),
        ({"attacks": {"reconstruction": "rigde"}}, "attacks.reconstruction: .*ridge"),
        ({"encoders": "random_forest", "methods": "cefi"}, "only for the methods solo and"),
        ({"encoders": "random_forest", "attacks": {"extraction": "copy"}, **AUTO}, "membership"),
        ({"encoders": "random_forest", "shared_set": "turned_digits", **AUTO}, "no other data set"),
        ({"shared_set": "made_up", "attacks": {"membership": "lira"}, **HEART}, "rows up once"),
        ({"attacks": {"secrets": "ridge"}}, "'reconstruction', 'attribute'"),
        ({"attacks": {"reconstruction": "decoder"}, "dataset": "uci_har"}, "needs images"),
        (
            {"attacks": {"extraction": "copy"}, "settings": {"attack": {"victim": 3}}},
            "two of the 3",
        ),
    ],
)
def test_a_faulty_suite_is_refused_before_any_work(experiment, cause):
    with pytest.raises(CefiError, match=cause):
        load_plan(suite(**experiment))


@pytest.mark.filterwarnings("ignore::cefi.CefiWarning")
def test_made_up_rows_are_attacked_as_the_library_sends_them_and_noise_hides_their_records(workdir):
    metrics = run_here(
        suite(
            {"attack": {"shadows": 6}, "data": {"train_limit": 400}},
            encoders="logistic_regression",
            partition="dirichlet_0.5",
            devices=2,
            shared_set="made_up",
            methods=["solo", "cefi_auto"],
            variants={"exact": {"method": "cefi_auto", "settings": {"auto": {"noise": 0}}}},
            attacks={"membership": ["lira", "nearest_record"]},
        )
    )
    assert accuracy(metrics, "cefi_auto") > accuracy(metrics, "solo") > 0.5
    found = read_table(Path("results/test"), "privacy").query("metric == 'tpr_at_1%'")
    assert set(found["attack"]) == {"lira", "nearest_record"}
    best = found.groupby("ablation")["value"].max()
    assert best["exact"] > 0.05 > best[""]
