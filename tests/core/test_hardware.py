import threading
from contextlib import nullcontext

import pytest
import torch
from support.cards import install_cards

from cefi import CefiError
from cefi.core import hardware


def test_jobs_take_distinct_cards_and_wait_when_all_are_full(tmp_path, monkeypatch):
    monkeypatch.setattr(hardware, "_held", [])
    monkeypatch.setattr(hardware, "_waits", [])
    claimed = [hardware.claim_card(["a", "b"], 2, tmp_path) for _ in range(4)]
    assert claimed == [0, 1, 0, 1]

    # This job sees only the second card, under another index.
    late = threading.Thread(target=lambda: claimed.append(hardware.claim_card(["b"], 2, tmp_path)))
    late.start()
    hardware._held[0].close()
    late.join(0.5)
    assert len(claimed) == 4
    before = hardware.seconds_waited()
    hardware._held[1].close()
    late.join()
    assert claimed[4] == 0 and hardware.seconds_waited() - before > 0.3


@pytest.fixture
def no_cuda(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    for variable in ("SLURM_JOB_GPUS", "SLURM_STEP_GPUS"):
        monkeypatch.delenv(variable, raising=False)


@pytest.mark.filterwarnings("error")
def test_asking_for_cuda_where_there_is_none_is_an_error(no_cuda, tmp_path, monkeypatch):
    install_cards(tmp_path, monkeypatch, [])
    assert hardware.choose("auto", 1).type == "cpu"
    with pytest.raises(CefiError, match="no CUDA device"):
        hardware.choose("cuda", 1)
    monkeypatch.setenv("SLURM_JOB_GPUS", "0")
    with pytest.raises(CefiError, match="no CUDA device"):
        hardware.choose("auto", 1)


@pytest.mark.parametrize(
    ("build", "driver", "cause"),
    [
        ("13.0", "550.54.15", "driver is 550.54.15.*needs 580 or later. Update the driver"),
        ("12.6", "550.54.15", "nvidia-smi lists a card"),
        (None, "580.65.06", "built without CUDA"),
    ],
)
def test_a_card_that_torch_cannot_see_is_explained(
    build, driver, cause, no_cuda, tmp_path, monkeypatch
):
    install_cards(tmp_path, monkeypatch, [f"24564, Default, {driver}"])
    monkeypatch.setattr(torch.version, "cuda", build)
    with pytest.warns(UserWarning, match=f"GPU is not used.*{cause}.*device=cpu"):
        assert hardware.choose("auto", 1).type == "cpu"
    with pytest.raises(CefiError, match=f"{cause}.*device=cpu"):
        hardware.choose("cuda", 1)


def pretend_cards(monkeypatch, capabilities, kernels):
    monkeypatch.setattr(torch.version, "cuda", "13.0")
    for name, function in {
        "is_available": lambda: True,
        "device_count": lambda: len(capabilities),
        "get_device_capability": lambda card: capabilities[card.index or 0],
        "get_device_name": lambda card: f"Card {card.index}",
        "get_arch_list": kernels.split,
    }.items():
        monkeypatch.setattr(torch.cuda, name, function)


@pytest.mark.parametrize(
    ("capability", "kernels", "runs"),
    [
        ((7, 0), "sm_75 sm_80 sm_90 sm_120", False),
        ((7, 5), "sm_75 sm_80 sm_90 sm_120", True),
        ((8, 9), "sm_75 sm_80 sm_90 sm_120", True),
        ((12, 1), "sm_75 sm_80 sm_90 sm_120", True),
        ((12, 0), "sm_70 sm_90a", False),
        ((12, 0), "sm_70 sm_90 compute_90", True),
    ],
)
def test_a_card_needs_kernels_for_its_generation(capability, kernels, runs, monkeypatch):
    pretend_cards(monkeypatch, [capability], kernels)
    refusal = pytest.raises(CefiError, match="capability {}.{}.*install".format(*capability))
    with nullcontext() if runs else refusal:
        hardware.check_card(torch.device("cuda"))
    with pytest.raises(CefiError, match="no cuda:1"):
        hardware.check_card(torch.device("cuda:1"))


def test_one_old_card_among_several_is_refused_before_any_work(monkeypatch):
    monkeypatch.setenv("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
    pretend_cards(monkeypatch, [(9, 0), (6, 1)], "sm_75 sm_90")
    with pytest.raises(CefiError, match=r"Card 1 .*CUDA_VISIBLE_DEVICES.*device=cpu"):
        hardware.choose("auto", 1)
