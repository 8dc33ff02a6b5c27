import threading

import pytest
import torch

from cefi import CefiError
from cefi.core import hardware


def test_jobs_take_distinct_cards_and_wait_when_all_are_full(tmp_path, monkeypatch):
    monkeypatch.setattr(hardware, "_held", [])
    claimed = [hardware.claim_card(["a", "b"], 2, tmp_path) for _ in range(4)]
    assert claimed == [0, 1, 0, 1]

    # This job sees only the second card, under another index.
    late = threading.Thread(target=lambda: claimed.append(hardware.claim_card(["b"], 2, tmp_path)))
    late.start()
    hardware._held[0].close()
    late.join(0.5)
    assert len(claimed) == 4
    hardware._held[1].close()
    late.join()
    assert claimed[4] == 0


def test_asking_for_cuda_where_there_is_none_is_an_error(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    for variable in ("SLURM_JOB_GPUS", "SLURM_STEP_GPUS"):
        monkeypatch.delenv(variable, raising=False)
    assert hardware.choose("auto", 1).type == "cpu"
    with pytest.raises(CefiError, match="no CUDA device"):
        hardware.choose("cuda", 1)
    monkeypatch.setenv("SLURM_JOB_GPUS", "0")
    with pytest.raises(CefiError, match="no CUDA device"):
        hardware.choose("auto", 1)
