"""A job's name follows from the settings that it reads, and from no others."""

from pathlib import Path

import pytest
from support.cards import install_cards
from support.runs import jobs_of, suite

from cefi import CefiError
from cefi.bench.plan.placement import ON_CLUSTER
from cefi.bench.plan.plan import load_plan
from cefi.bench.stages.task import settings_of

ATTACKED = {"methods": "cefi", "attacks": {"reconstruction": "ridge"}}


def renamed(settings=None, top=None, **experiment):
    """The stages whose jobs the change gives new names."""
    before = load_plan(suite(**experiment)).jobs
    after = load_plan(suite(settings, top, **experiment)).jobs
    return {job.stage for name, job in after.items() if name not in before}


@pytest.mark.parametrize(
    ("settings", "unread_in", "read_in"),
    [
        ({"split": {"dev_fraction": 0.3}}, {}, {"evaluate_on": "dev"}),
        ({"partition": {"min_samples": 3}}, {}, {"partition": "dirichlet_1"}),
        ({"partition": {"permute_classes": True}}, {"partition": "dirichlet_1"}, {}),
        (
            {"model": {"vocabulary": 9}},
            {},
            {"dataset": "imdb", "encoders": "lstm", "partition": "balanced"},
        ),
        ({"model": {"mlp_width": 9}}, {"encoders": "random"}, {}),
        ({"model": {"tail_width": 9}}, {"methods": "fed_et"}, {"methods": "solo"}),
        ({"fed_et": {"server_steps": 9}}, {"methods": "fed_avg"}, {"methods": "fed_df"}),
        ({"fed_et": {"diversity_weight": 9}}, {"methods": "fed_df"}, {"methods": "fed_et"}),
        ({"pooled": {"sharpening": 9}}, {"methods": "selective_fd"}, {"methods": "cefi_plus"}),
        ({"deep": {"rounds": 9}}, {"methods": "cefi_plus"}, {"methods": "cefi_deep"}),
        ({"attack": {"shadows": 4}}, ATTACKED, ATTACKED | {"attacks": {"membership": "lira"}}),
        ({"attack": {"lr": 1}}, ATTACKED, ATTACKED | {"attacks": {"reconstruction": "decoder"}}),
        (
            {"privacy": {"delta": 0.01}},
            {"methods": "cefi_auto"},
            ATTACKED | {"attacks": {"membership": "lira"}},
        ),
    ],
)
def test_a_setting_counts_only_where_it_is_read(settings, unread_in, read_in):
    assert not renamed(settings, **unread_in) and renamed(settings, **read_in)


def test_the_data_may_move():
    assert not renamed(top={"data_dir": "elsewhere"}, dataset="mnist")


def test_a_job_cannot_read_what_its_key_lacks():
    (job,) = jobs_of(suite({"deep": {"rounds": 4}}, methods="cefi_plus"), "cooperate")
    settings = settings_of(job.settings)
    assert settings.pooled.width == 64
    with pytest.raises(CefiError, match="'rounds' is read"):
        _ = settings.deep.rounds


@pytest.mark.parametrize(
    ("device", "capability", "on_cluster", "expected"),
    [
        ("cpu", "9.0", False, "float32"),
        ("auto", None, False, "float32"),
        ("auto", "7.5", False, "float32"),
        ("auto", "12.0", False, "bf16"),
        ("auto", None, True, "bf16"),
        ("cuda", None, False, "bf16"),
    ],
)
def test_bf16_is_keyed_where_it_acts(
    device, capability, on_cluster, expected, workdir, monkeypatch
):
    install_cards(Path.cwd(), monkeypatch, ["8192, Default, 580"] * bool(capability), capability)
    monkeypatch.setenv(ON_CLUSTER, "1" * on_cluster)
    config = suite({"local": {"precision": "bf16"}}, {"device": device}, encoders="resnet8")
    found = {job.settings["local"]["precision"] for job in jobs_of(config, "local")}
    assert found == {expected}
