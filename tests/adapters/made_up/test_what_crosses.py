"""Made-up rows hold no column that the model does not read, and no value of one person."""

import pickle

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from support.tables import MEASURES, made_up, measured, member, reading, sent_by_second

from cefi import Device, Federation
from cefi.adapters.made_up.columns import code_of
from cefi.adapters.made_up.owner import TableOwner
from cefi.adapters.made_up.persons import Persons
from cefi.protocol.messages import to_json


def visits(site, persons, each):
    frame, ill = measured(persons * each, site)
    person = np.arange(len(frame)) % persons
    return frame.assign(
        who=[f"Patient {site}-{k}" for k in person],
        contact=[f"p{k}@site{site}.example" for k in person],
        dial=5_550_000_000 + 7919 * person,
        ward=np.where(person == 0, "isolation", np.random.default_rng(0).choice([*"ab"], len(ill))),
    ), ill


@pytest.mark.parametrize(("persons", "each"), [(60, 5), (8, 30)])
@pytest.mark.parametrize("read", [[*MEASURES, "ward"], None], ids=["dropped", "read"])
def test_no_value_of_one_person_crosses_or_is_pickled(persons, each, read):
    devices = [member(visits(site, persons, each), reading(read)) for site in range(2)]
    columns = to_json(sent_by_second(devices)["columns"])
    assert list(columns) == [*MEASURES, "ward"]
    assert set(columns["ward"]) == {code_of("ward", word) for word in "ab"}
    if read:
        content = pickle.dumps(Federation(devices).fit().classifier(1))
        assert b"Patient 1-" not in content and b"site1.example" not in content


def first_two(rows):
    return np.asarray(rows)[:, :2].astype(float)


@pytest.mark.parametrize("where", ["pipeline", "head", "tail", "network"])
def test_a_column_that_the_model_does_not_read_does_not_cross(where):
    frame, ill = measured(200, 1)
    frame = frame.assign(bed=3.0)
    plain = LogisticRegression().fit(first_two(frame), ill)
    options = {"classes": [0, 1], "outputs": "probabilities", "data": (frame, ill)}
    if where == "pipeline":
        device = member((frame, ill), reading(["age", "bmi"]))
    elif where == "head":
        device = Device(first_two, plain.predict_proba, **options)
    elif where == "tail":
        device = Device(np.asarray, lambda rows: plain.predict_proba(first_two(rows)), **options)
    else:
        tail = torch.nn.Sequential(torch.nn.Linear(2, 2), torch.nn.Softmax(1))
        device = Device(lambda rows: torch.tensor(first_two(rows)).float(), tail, **options)
    assert list(made_up(sent_by_second([member(measured(200, 0)), device]))) == ["age", "bmi"]


def test_a_column_that_a_tree_could_have_split_on_counts_as_read():
    stump = HistGradientBoostingClassifier(max_iter=1, max_depth=1)
    devices = [member(measured(200, 0)), member(measured(200, 1), stump)]
    assert list(made_up(sent_by_second(devices))) == MEASURES


def test_persons_are_told_from_categories():
    k = np.arange(240)
    table = pd.DataFrame(
        {
            "patient_nbr": k % 8,
            "First Name": [f"n{n}" for n in k % 6],
            "x": [f"x{n}" for n in k % 10],
            "weight": 60 + 3.7 * (k % 10),
            "free text": [f"t{n}" for n in k % 40 + 40 * (k > 100)],
            "line": [f"+44 20 7946 0{n}" for n in k % 7],
            "admission_type_id": k % 8,
            "drug_name": [f"d{n}" for n in k % 11],
            "drug_number": k % 11 + 1,
            "day": [f"2020-01-1{n}" for n in k % 9],
            "income": 900_000 + 1013 * k,
            "phone": k % 2,
        }
    )
    assert Persons(table).columns == {"patient_nbr", "First Name", "x", "free text", "line"}


@pytest.mark.parametrize("shared", [None, visits(5, 60, 5)[0]], ids=["made up", "given"])
def test_a_class_of_one_person_is_not_told(shared):
    frame, ill = visits(1, 10, 30)
    ill[frame["who"] == "Patient 1-3"] = 2
    devices = [member(data, reading(MEASURES)) for data in (visits(0, 10, 30), (frame, ill))]
    assert to_json(sent_by_second(devices, shared)["class_names"]) == [0, 1]


def rows_of(frame, labels, most=1000, secret=b"secret", noise=1.75):
    return TableOwner(frame, labels, secret).make_up(most, noise)["made_up"].numpy()


def test_rows_repeat_only_with_the_secret_and_fewer_are_the_first_of_more():
    frame, ill = measured(900, 1)
    rows, order = rows_of(frame, ill, 666), np.random.default_rng(0).permutation(900)
    np.testing.assert_allclose(rows_of(frame.iloc[order], ill[order], 500), rows[:500])
    assert not np.isclose(rows_of(frame, ill, 666, b"another"), rows).any()


@pytest.mark.parametrize("change", ["one more record", "more noise"])
def test_any_other_release_has_other_draws(change):
    frame, ill = measured(901, 1)
    first = rows_of(frame[:900], ill[:900], 600)
    is_noisier = change == "more noise"
    second = rows_of(frame[:900], ill[:900], 600, noise=3.5) if is_noisier else rows_of(frame, ill)
    assert abs(np.corrcoef(first[:, 0], second[:600, 0])[0, 1]) < 0.15


def test_rows_come_in_no_order_of_class_and_keep_the_moments():
    rng, labels = np.random.default_rng(0), np.arange(2000) // 1000
    table = (
        rng.normal(size=(2000, 1)) + rng.normal(size=(2000, 3)) / 2 + [[10, 0, 0]] * labels[:, None]
    )
    rows = rows_of(table, labels)
    assert abs(np.corrcoef(rows[:, 0], np.arange(len(rows)))[0, 1]) < 0.1
    np.testing.assert_allclose(np.corrcoef(rows.T), np.corrcoef(table.T), atol=0.12)
    np.testing.assert_allclose(rows.std(0), table.std(0), rtol=0.12)
