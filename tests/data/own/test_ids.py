"""Which columns are ids, which are categories, and which one groups the rows."""

import numpy as np
import pandas as pd
import pytest

from cefi import CefiError
from cefi.data.own import read_own
from cefi.data.spec import DatasetSpec

RNG = np.random.default_rng(0)
WHO = RNG.permutation(np.arange(180) // 3)
BASE = {"dose": RNG.normal(size=180), "label": RNG.choice(["ill", "well"], 180)}


@pytest.fixture
def read(tmp_path):
    def reader(columns, **options):
        pd.DataFrame({**BASE, **columns}).to_csv(tmp_path / "t.csv", index=False)
        return read_own(tmp_path / "t.csv", DatasetSpec(path="t.csv", **options))

    return reader


def same_groups(found, expected):
    return np.array_equal(found[:, None] == found, expected[:, None] == expected)


NAMES = ["id", "patient_id", "PatientID", "patient_nbr", "Patient No.", "USUBJID", "subject"]


@pytest.mark.parametrize(
    "name", [*NAMES, "PID", "idnum", "MRN", "id_paciente", "plant_id", "woman"]
)
def test_an_id_that_repeats_is_the_group_and_one_that_does_not_is_left_out(name, read):
    data = read({name: 7000 + WHO * 13})
    assert data.columns[name] == "group" and same_groups(data.persons, WHO)
    assert data.inputs.shape == (180, 1) and f"{name!r} says whose" in " ".join(data.notes)
    alone = read({name: RNG.choice(10**7, 180, replace=False)})
    assert alone.columns[name] == "left out" and alone.persons is None


def test_serial_codes_are_an_id_under_any_name_and_however_typed(read):
    codes = [f"P{who:03}" for who in WHO]
    assert same_groups(read({"wer": codes}).persons, WHO)
    slips = [f"p {who:03}" if row % 7 == 0 else codes[row] for row, who in enumerate(WHO)]
    assert same_groups(read({"patient_id": slips}).persons, WHO)


def test_a_row_with_no_id_is_a_person_alone(read):
    data = read({"patient_id": np.where(WHO == 5, np.nan, WHO)})
    assert same_groups(data.persons, np.where(WHO == 5, 100 + np.arange(180), WHO))


@pytest.mark.parametrize(
    ("name", "values", "role", "width"),
    [
        ("admission_type_id", WHO % 8 + 1, "category", 8),
        ("discharge_disposition_id", WHO % 26, "category", 26),
        ("ward_id", WHO % 4, "category", 4),
        ("subject", np.array(["art", "maths", "music", "law", "latin"])[WHO % 5], "category", 5),
        ("patient", np.array(["yes", "no"])[WHO % 2], "category", 2),
        ("household", WHO % 9, "number", 1),
        ("pt", WHO + 10, "number", 1),
        ("fluid", WHO, "number", 1),
        ("diagnosis_id", (BASE["label"] == "ill") + 1, "left out", 0),
        ("index", WHO, "left out", 0),
    ],
)
def test_what_only_resembles_an_id_groups_nothing(name, values, role, width, read):
    data = read({name: values})
    assert (data.columns[name], data.inputs.shape[1], data.persons) == (role, 1 + width, None)


def test_a_few_ids_that_give_the_label_away_are_no_category(read):
    data = read({"tank_id": WHO % 8, "label": WHO % 2})
    assert same_groups(data.persons, WHO % 8)


def test_the_sites_own_code_is_neither_a_group_nor_a_feature(read):
    data = read({"site": WHO % 12, "hospital_id": WHO % 12 + 50}, site="site")
    assert data.persons is None and data.columns["hospital_id"] == "left out"


def test_the_person_wins_over_other_ids_and_the_flags_over_both(read):
    ids = {"scan_id": np.arange(180) // 2, "patient_id": WHO, "batch": WHO % 10}
    assert same_groups(read(ids).persons, WHO)
    assert same_groups(read(ids, ignore=["patient_id"]).persons, WHO)
    asked = read(ids, group="batch")
    assert same_groups(asked.persons, WHO % 10) and asked.inputs.shape == (180, 1)
    assert read(ids, group=False).persons is None
    assert DatasetSpec(path="t", group=0).group == "0"
    with pytest.raises(CefiError, match="cannot be the group"):
        read(ids, group="label")


def test_runs_of_one_value_are_an_id_if_they_share_labels_and_else_get_a_note(read):
    runs = np.sort(WHO)
    assert same_groups(read({"chick": runs, "label": BASE["label"][runs]}).persons, runs)
    assert same_groups(read({"chick": runs + 1, "label": runs > 30}).persons, runs)
    assert read({"score": runs, "label": runs > 30}).columns["score"] == "number"
    assert "--group 'chick'" in read({"chick": runs}).notes[-1]
    assert "--group" not in read({"chick": WHO}).notes[-1]
