"""What a suite computes, with its jobs run in this process."""

import json
import random
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from sklearn.metrics import accuracy_score, f1_score
from support.runs import accuracy, jobs_of, run_here, run_jobs, suite, task_of

from cefi import CefiError
from cefi.bench.plan.plan import load_plan
from cefi.bench.results.reader import read_table
from cefi.bench.stages.participants import EVALUATION, Common, StoredParticipant
from cefi.bench.stages.task import Task
from cefi.core.storage import read_arrays, write_arrays
from cefi.methods.common.gcca import whitener

pytestmark = pytest.mark.xdist_group("results")
METHODS = ["solo", "input_sharing", "centralised", "cefi", "cefi_strict", "cefi_plus", "ds_fl"]
CONFIG = suite(partition="disjoint", methods=METHODS)


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = tmp_path_factory.mktemp("finished")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        return folder, run_here(CONFIG)


@pytest.fixture
def metrics(finished, workdir):
    """With a copy of the finished run in the working directory."""
    shutil.copytree(finished[0] / "results", "results")
    return finished[1]


def predictions():
    return read_arrays(next(Path("results/test/predictions").iterdir()))


def test_cooperation_closes_the_gap_between_solo_and_centralised(metrics):
    solo, strict, plus = (accuracy(metrics, m) for m in ("solo", "cefi_strict", "cefi_plus"))
    assert solo < 0.35 and accuracy(metrics, "cefi", rule="soft_vote") > solo
    assert strict > accuracy(metrics, "cefi", rule="min_energy")
    assert plus > 0.85 and accuracy(metrics, "centralised") > 0.9


def test_the_metrics_follow_from_the_stored_predictions(metrics):
    stored = predictions()
    for row in metrics.itertuples():
        pair = stored["labels"], stored[f"{row.method}/{row.rule}"][row.origin]
        assert row.accuracy == pytest.approx(accuracy_score(*pair), abs=1e-6)
        assert row.macro_f1 == pytest.approx(f1_score(*pair, average="macro"), abs=1e-6)


def test_every_byte_is_counted(metrics):
    traffic = read_table(Path("results/test"), "traffic")
    shared, scores, peers = metrics["n_shared"].iloc[0], 10 * 4, 2
    names, digest = len("[0,1,2,3,4,5,6,7,8,9]"), 32 + 2
    greetings = {
        "class_names": 2 * peers * names,
        "sizes": peers * 8,
        "digests": 2 * peers * digest,
    }
    steps = 30 * peers * shared * 32 * 4
    widths = [
        len(read_arrays(file)["consensus/weight"])
        for job in jobs_of(CONFIG, "align")
        if job.label.endswith("gcca")
        for file in sorted(Path(job.folder).glob("layers_*.npz"))
    ]
    features = Path(jobs_of(CONFIG, "features")[0].folder)
    views = [torch.from_numpy(read_arrays(features / f"view_{k}.npz")["shared"]) for k in (1, 2)]
    ranks = sum(whitener(view, 256, 0.05)[1].shape[1] for view in views)
    pooled = {"scores": 2 * peers * shared * scores, "class_counts": 2 * peers * scores}
    expected = {
        "input_sharing": ({}, peers * (64 + scores)),
        "cefi": ({"embedding": steps, "gradient": steps}, peers * (32 * 4 + scores)),
        "cefi_strict": (
            {
                "whitened_features": shared * ranks * 4,
                "consensus": peers * shared * widths[0] * 4,
                "scores": 3 * peers * shared * scores,
                "class_counts": 3 * peers * scores,
            },
            peers * (widths[0] * 4 + scores),
        ),
        "cefi_plus": (pooled, 0),
        "ds_fl": ({kind: 2 * size for kind, size in pooled.items()}, 0),  # two rounds
    }
    costs = metrics.groupby("method")[["training_bytes", "query_bytes"]].first()
    assert costs.loc["solo"].tolist() == [0, 0]
    for method, (ledger, query) in expected.items():
        found = traffic[traffic["method"] == method].set_index("kind")["bytes"].to_dict()
        assert found == greetings | ledger
        assert costs.loc[method].tolist() == [sum(found.values()), query]


def test_a_rule_is_charged_for_what_it_must_be_told(metrics):
    rules = ["soft_vote", "cefi.methods.rules:soft_vote", "count_vote", "calibrated"]
    found = run_here(suite(partition="disjoint", methods="cefi", rules=rules))
    sent = found.groupby("rule", sort=False)["training_bytes"].first()
    counts = 3 * 2 * 10 * 4
    assert (sent - sent.iloc[0]).tolist() == [
        0,
        0,
        counts,
        counts * (1 + found["n_shared"].iloc[0]),
    ]


def test_changed_settings_and_stand_ins_are_marked(metrics):
    marks = metrics.groupby("method")["marks"].first()
    assert "stand-in data" in marks["solo"] and "local.epochs=8" in marks["solo"]
    assert "ce.epochs=30" in marks["cefi"] and "ce.epochs" not in marks["solo"]


def test_scrambling_the_shared_and_test_labels_changes_no_prediction(metrics):
    before = predictions()
    split = read_arrays(Path(jobs_of(CONFIG, "split")[0].folder, "arrays.npz"))
    path = Path(jobs_of(CONFIG, "dataset")[0].folder, "arrays.npz")
    data, hidden = read_arrays(path), np.concatenate([split["shared"], split["evaluation"]])
    for name in ("labels", "fine_labels"):
        data[name][hidden] = np.random.default_rng(0).permutation(data[name][hidden])
    write_arrays(path, data)
    for stage in ("partition", "local", "features", "align", "cooperate", "score"):
        shutil.rmtree(f"results/cache/{stage}")
    run_here(CONFIG)
    after = predictions()
    changed = {name for name in before if not np.array_equal(before[name], after[name])}
    assert changed == {"labels", "input_sharing/oracle", "cefi/oracle"}


def test_another_job_order_and_more_cells_give_the_same_metrics(finished, workdir):
    config = suite(partition=["mild", "disjoint"], methods=METHODS)
    plan = load_plan(config)
    for job in random.Random(0).sample(list(plan.jobs.values()), len(plan.jobs)):
        run_jobs(plan, job.lineage(set()))
    found = run_here(config)
    assert found[found["partition"] == "disjoint"].reset_index(drop=True).equals(finished[1])


def test_the_idealised_ablations_do_what_they_say(metrics):
    variants = {"unified": {"parts": {"unify": True}}, "ood": {"parts": {"exclude_ood": True}}}
    found = run_here(
        suite(partition="disjoint", methods="cefi", rules="soft_vote", variants=variants)
    )
    assert found.loc[found["ablation"] == "unified", "accuracy"].nunique() == 1
    excluded = found.loc[found["ablation"] == "ood", "excluded_share"]
    assert excluded.tolist() == pytest.approx([0.7, 0.7, 0.6], abs=0.02)


@pytest.mark.parametrize("stage", ["dataset", "local", "features", "align"])
def test_a_damaged_cached_tensor_is_named(stage, metrics):
    for file in Path("results/cache", stage).rglob("*.npz"):
        content = bytearray(file.read_bytes())
        content[len(content) // 3 : len(content) // 3 + 9] = b"!damaged!"
        file.write_bytes(content)
    shutil.rmtree("results/cache/cooperate")
    with pytest.raises(CefiError, match=f"results/cache/{stage}/.*damaged.*Delete the folder"):
        run_here(CONFIG)


def test_a_cache_of_another_format_is_refused(metrics):
    record = Path(jobs_of(CONFIG, "partition")[0].record)
    record.write_text(json.dumps({**json.loads(record.read_text()), "format": 99}))
    with pytest.raises(CefiError, match="has format 99"):
        run_here(CONFIG)


def test_a_tail_for_its_own_classes_gives_the_others_the_floor_and_still_cooperates(workdir):
    config = suite({"model": {"tail_classes": "own"}}, partition="disjoint", methods=METHODS[:4])
    metrics = run_here(config)
    assert accuracy(metrics, "centralised") > 0.9
    assert accuracy(metrics, "cefi", rule="soft_vote") > accuracy(metrics, "solo") + 0.1
    assert metrics["marks"].str.contains("model.tail_classes=own").all()
    job = jobs_of(config, "cooperate")[0]
    first = StoredParticipant(Common(Task(task_of(load_plan(config), job), "cpu", 1)), 0)
    chances = first.logits(EVALUATION).softmax(1)
    assert torch.allclose(chances[:, 3:], torch.tensor(1e-6), rtol=1e-3, atol=0)
    assert first.tail_copy() is None
