"""No split cuts through a person, and rows with no label go only into the shared set."""

import json
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from support.runs import jobs_of, run_here, run_jobs, suite

from cefi import CefiError, Dataset
from cefi.bench.plan.plan import load_plan
from cefi.cli import main
from cefi.core.storage import read_arrays
from cefi.data.partitions.split import stratified_by_person
from cefi.models import local

WHO = np.random.default_rng(0).permutation(np.arange(1200) // 6)


def write_visits():
    """Labels are drawn at random for each patient, whose measures hardly change."""
    rng = np.random.default_rng(1)
    measures = rng.normal(size=(200, 8))[WHO] + rng.normal(0, 0.01, (1200, 8))
    table = pd.DataFrame(measures).add_prefix("x").assign(patient_id=WHO)
    table["site"] = np.where(WHO < 3, "isle", np.array(["east", "north", "west"])[WHO % 3])
    table["label"] = rng.choice(["ill", "well"], 200)[WHO]
    table.loc[(rng.random(1200) < 0.05) | (WHO == 9), "label"] = ""
    table.to_csv("visits.csv", index=False)
    return table


def visits_suite(options, settings=None, **experiment):
    top = {"datasets": {"visits": {"path": "visits.csv", **options}}}
    return suite(settings, top, dataset="visits", methods="solo", **experiment)


@pytest.mark.parametrize("evaluate_on", ["test", "dev"])
@pytest.mark.parametrize("partition", ["natural", "anchored_15", "dirichlet_0.5", "classes_2"])
def test_each_person_is_in_one_part(partition, evaluate_on, workdir):
    table, options = write_visits(), {"site": "site"} if partition == "natural" else {}
    config = visits_suite(options, partition=partition, evaluate_on=evaluate_on)
    (job,) = jobs_of(config, "partition")
    run_jobs(load_plan(config), job.lineage(set()))
    data, split, devices = (read_arrays(Path(j.folder, "arrays.npz")) for j in (*job.parents, job))
    parts = [split["shared"], split["evaluation"], *(devices[f"device_{k}"] for k in range(3))]
    parts += [np.flatnonzero(data["is_test"])] * (evaluate_on == "dev")
    assert not any(set(WHO[one]) & set(WHO[other]) for one, other in combinations(parts, 2))

    is_unlabelled = (table["label"] == "") | ((table["site"] == "isle") & bool(options))
    assert np.array_equal(data["labels"] == -1, is_unlabelled)
    assert np.array_equal(data["fine_labels"], data["labels"])
    assert sorted(np.concatenate(parts[1:])) == list(
        np.flatnonzero(~is_unlabelled & ~np.isin(WHO, WHO[parts[0]]))
    )
    assert set(np.flatnonzero((WHO == 9) | (WHO < 3) & bool(options))) <= set(split["shared"])
    assert len(set(WHO[data["is_test"]])) == pytest.approx(40, abs=1)


def test_labels_drawn_at_random_cannot_be_learnt(workdir, monkeypatch):
    write_visits()
    real, validated = local.validation_first, []

    def watched(persons, fraction):
        order, held = real(persons, fraction)
        validated.append((set(persons[order[:held]].tolist()), set(persons[order[held:]].tolist())))
        return order, held

    monkeypatch.setattr(local, "validation_first", watched)

    def own_accuracy(**options):
        settings = {"local": {"epochs": 40}}
        config = visits_suite({"site": "site", **options}, settings, partition="natural")
        return run_here(config)["site_accuracy"].mean()

    assert own_accuracy() < 0.7
    assert len(validated) == 3
    assert all(len(held) == 8 and not held & trained for held, trained in validated)
    assert own_accuracy(group=False) > 0.9


def test_without_persons_the_validation_rows_are_the_first_of_a_shuffle():
    torch.manual_seed(0)
    order, held = local.validation_first(torch.arange(50), 0.2)
    torch.manual_seed(0)
    assert order.equal(torch.randperm(50)) and held == 10


def test_the_summary_counts_every_row(workdir, capsys):
    table = write_visits()
    assert main(["inspect", "--data", "visits.csv", "--site", "site", "--json"]) == 0
    said = json.loads(capsys.readouterr().out)
    labelled = ((table["label"] != "") & (table["site"] != "isle")).sum()
    assert (said["samples"], said["unlabelled_samples"]) == (labelled, 1200 - labelled)
    assert (said["groups"], list(said["sites"])) == (196, ["east", "north", "west"])
    private = sum(sum(own.values()) for own in said["devices"]["natural"])
    assert private + sum(said[f"{part}_samples"] for part in ("test", "shared", "unused")) == 1200
    assert main(["inspect", "--data", "visits.csv", "--no-group", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["groups"] is None


@pytest.mark.parametrize("seed", range(20))
def test_a_rare_class_gets_its_share_and_no_class_is_taken_whole(seed):
    rng, persons = np.random.default_rng(seed), np.arange(400) // 4
    is_event = (persons < 10) & (np.arange(400) % 4 == 2)
    assert is_event[stratified_by_person(is_event, persons, 0.2, rng)].sum() == 2
    labels = rng.integers(30, size=60)
    assert set(labels[~stratified_by_person(labels, persons[:60], 0.8, rng)]) == set(labels)


@pytest.mark.parametrize(
    ("labels", "others", "cause"),
    [
        ([0, 1, -1, 1], {}, "labels must be integers from 0 to 1"),
        ([0, 1, 0, 1], {"is_unlabelled": [0, 0, 0, 1]}, "labels must be -1"),
        ([0, 1, 0, -1], {"is_unlabelled": [0, 0, 0, 1], "is_test": [0, 0, 1, 1]}, "must have a"),
        ([0, 1, 0, 1], {"persons": [4, 5, 5, 6], "is_test": [0, 0, 1, 1]}, "person 5 has both"),
    ],
)
def test_a_loader_cannot_mix_the_sides(labels, others, cause):
    arrays = {name: np.array(values) for name, values in others.items()}
    with pytest.raises(CefiError, match=cause):
        Dataset("vector", np.zeros((4, 1)), np.array(labels), ["a", "b"], **arrays)
