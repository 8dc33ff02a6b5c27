"""Every torch stage, with its tensors on a device that is not the CPU."""

from dataclasses import replace
from pathlib import Path

import pytest
import torch
from support import elsewhere, graphs
from support.runs import run_here, suite

from cefi.bench.results.reader import read_table
from cefi.core import hardware, replay
from cefi.methods.cefi import distillation
from cefi.methods.common.pooling import ratios
from cefi.models import optimiser
from cefi.privacy import regression

SHORT = {
    "data": {"train_limit": 150, "test_limit": 20},
    **{group: {"epochs": 1} for group in ("local", "ce", "co", "attack")},
    **{group: {"steps": 2} for group in ("ratio", "pooled")},
    "fed_et": {"rounds": 1, "server": "resnet8", "client_steps": 1, "server_steps": 1},
}


@pytest.fixture
def remote(monkeypatch):
    monkeypatch.setattr(hardware, "choose", lambda *placement: elsewhere.DEVICE)
    for module, name in ((distillation, "LOCAL_THOROUGH"), (ratios, "RATIO")):
        monkeypatch.setattr(module, name, replace(getattr(module, name), min_steps=2))
    with elsewhere.Factories(), elsewhere.Literals():
        yield


def test_the_stand_in_refuses_what_cuda_refuses(remote):
    moved = torch.ones(3).to(elsewhere.DEVICE)
    assert (moved + torch.tensor(1)).cpu().tolist() == [2, 2, 2]
    for mistake in (
        lambda: moved + torch.ones(3),
        moved.numpy,
        lambda: torch.ones(3)[moved.long()],
    ):
        with pytest.raises((RuntimeError, TypeError)):
            mistake()


def test_the_stand_in_computes_with_real_values_or_not_at_all(remote):
    moved = torch.arange(6).view(2, 3).to(elsewhere.DEVICE)
    assert moved[:, [2, 0]].cpu().tolist() == [[2, 0], [5, 3]]
    with torch._C.DisableTorchFunction(), pytest.raises(NotImplementedError, match="no values"):
        moved[:, [2, 0]]


@pytest.mark.filterwarnings("ignore:.*to a meta parameter")
def test_no_stage_leaves_a_tensor_on_the_wrong_device(remote, workdir, monkeypatch):
    """Nor does a replayed step read from, or copy to, the host."""
    monkeypatch.setattr(replay, "WARM_UP", 0)
    monkeypatch.setattr(optimiser, "FUSED_ON", [elsewhere.DEVICE.type])
    captured = graphs.use(monkeypatch)
    methods = [
        "input_sharing",
        "centralised",
        "cefi",
        "cefi_strict",
        "cefi_plus",
        "ds_fl",
        "fed_et",
        "fed_avg",
    ]
    variants = {
        "idealised": {"parts": {"unify": True, "exclude_ood": True}},
        "per_device": {
            "method": "cefi_plus",
            "parts": {"alignment": "gcca", "output": "per_device"},
        },
    }
    analyses = ["bound", "reconstruction"]
    metrics = run_here(
        suite(SHORT, encoders="cnn", methods=methods, variants=variants, analyses=analyses)
    )
    assert set(metrics["method"]) == set(methods) and captured


@pytest.mark.filterwarnings("ignore:.*to a meta parameter")
@pytest.mark.filterwarnings("ignore:.*tells nothing of the classes")
def test_no_personal_model_leaves_a_tensor_on_the_wrong_device(remote, workdir, monkeypatch):
    monkeypatch.setattr(replay, "WARM_UP", 0)
    monkeypatch.setattr(optimiser, "FUSED_ON", [elsewhere.DEVICE.type])
    captured = graphs.use(monkeypatch)
    methods = ["cefi_auto", "fed_md", "fed_proto", "fed_tgp", "fed_gh", "self_training"]
    brief = {"steps": 2, "rounds": 2, "round_steps": 2}
    settings = SHORT | dict.fromkeys(methods[1:], brief)
    variants = {
        "adapted": {"method": "cefi_auto", "settings": {"auto": {"adapt": True}}},
        "private": {"method": "cefi_auto", "settings": {"privacy": {"epsilon": 8}}},
    }
    metrics = run_here(suite(settings, methods=methods, variants=variants))
    assert set(metrics["method"]) == set(methods) and captured


@pytest.mark.filterwarnings("ignore:.*to a meta parameter")
def test_no_attack_or_defence_leaves_a_tensor_on_the_wrong_device(remote, workdir, monkeypatch):
    monkeypatch.setattr(optimiser, "FUSED_ON", [elsewhere.DEVICE.type])
    monkeypatch.setattr(regression, "LIFTS", 32)
    settings = SHORT | {"attack": {"shadows": 4}, "defence": {"bits": 4, "noise": 0.1, "top_k": 2}}
    attacks = {"reconstruction": ["nearest", "kernel"], "membership": "lira", "extraction": "copy"}
    run_here(suite(settings, methods="cefi", attacks=attacks))
    assert set(read_table(Path("results/test"), "privacy")["goal"]) == set(attacks)
