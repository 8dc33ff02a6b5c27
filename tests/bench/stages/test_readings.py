"""Two readings of what the paper leaves open, each a setting."""

from pathlib import Path

import numpy as np
import pytest
from support.runs import jobs_of, run_here, suite, task_of

from cefi.bench.plan.plan import load_plan
from cefi.bench.stages.participants import EVALUATION, OWN, SHARED, Common, StoredParticipant
from cefi.bench.stages.task import Task, read_record


@pytest.mark.parametrize("encoders", ["random", "mlp"])
def test_unit_features_reach_all_that_a_method_reads(encoders, workdir):
    settings = {"model": {"unit_features": True}, "local": {"epochs": 2}}
    config = suite(settings, encoders=encoders, methods="cefi_moments")
    assert run_here(config)["marks"].str.contains("model.unit_features=True").all()
    (job,) = jobs_of(config, "cooperate")
    device = StoredParticipant(Common(Task(task_of(load_plan(config), job))), 1)
    for samples in (OWN, SHARED, EVALUATION):
        assert np.allclose(device.features(samples).norm(dim=1), 1)


def test_only_disjoint_is_dealt_in_turn(workdir):
    settings = {"partition": {"in_turn": True}, "local": {"epochs": 1}}
    config = suite(settings, partition=["disjoint", "mild"], methods="solo")
    metrics = run_here(config)
    marked = metrics[metrics["marks"].str.contains("partition.in_turn=True")]
    assert set(marked["partition"]) == {"disjoint"}
    disjoint, mild = jobs_of(config, "partition")
    counts = read_record(Path(disjoint.folder))["class_counts"]
    assert [np.flatnonzero(own).tolist() for own in counts] == [[0, 3, 6, 9], [1, 4, 7], [2, 5, 8]]
    assert mild.name == jobs_of(suite(partition="mild"), "partition")[0].name
