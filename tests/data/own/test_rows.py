"""Rows that have no label, that are no samples, or that start another table."""

import io

import numpy as np
import pandas as pd
import pytest

from cefi import CefiError
from cefi.data.own import read_own
from cefi.data.spec import DatasetSpec

X = np.random.default_rng(0).normal(5, 2, (30, 2)).round(2)
HEADER = "site,a,b,label\n"
ROWS = [f"{['east', 'west'][n // 15]},{a},{b},{n % 2}\n" for n, (a, b) in enumerate(X)]
CSV = HEADER + "".join(ROWS)


@pytest.fixture
def read(tmp_path):
    def reader(text, **options):
        (tmp_path / "t.csv").write_text(text)
        return read_own(tmp_path / "t.csv", DatasetSpec(path="t.csv", site="site", **options))

    return reader


@pytest.mark.parametrize(
    ("rows", "note"),
    [
        (["east,1,2,", "west,1,2,NA", "west,1,2,."], "labels: 3 rows, the first on line 32"),
        ([",1,2,0", "N/A,1,2,7"], "If 'N/A' is a site, give --keep"),
        (["isle,1,2,7"] * 4 + ["moor,1,2,0"], "['isle', 'moor'] have under 5 labelled samples"),
        (["isle,1,2,1"] * 4 + ["isle,1,2,"] * 4, "Their 8 samples are taken without labels"),
    ],
)
def test_rows_with_no_outcome_no_site_or_a_tiny_site_lose_their_labels(rows, note, read):
    data = read(CSV + "\n".join(rows))
    assert data.labels.tolist() == [0, 1] * 15 + [-1] * len(rows)
    assert (data.class_names, data.site_names) == (["0", "1"], ["east", "west"])
    assert data.inputs[30:].tolist() == [[1, 2]] * len(rows) and note in " ".join(data.notes)


def test_a_table_with_no_label_at_all_is_refused(read):
    with pytest.raises(CefiError, match="no row has a 'label'"):
        read(HEADER + "east,1,2,\n" * 9)


@pytest.mark.parametrize(
    "footer",
    ["Total,1,2,", "Mean,5.1,4.9,", "Source: the registry,,,", ",{:.2f},{:.2f},".format(*X.sum(0))],
)
def test_a_total_or_a_remark_is_no_sample(footer, read):
    data = read(f"{CSV}{footer}\n")
    assert np.array_equal(data.inputs, X.astype(np.float32)) and "line 32" in data.notes[1]


@pytest.mark.parametrize("units", [",kg,kg/m2,", ",-,-,", "name,$,,", ",[°C],1/min,"])
def test_a_row_of_units_is_no_sample(units, read):
    data = read(f"{HEADER}{units}\n{''.join(ROWS)}")
    assert np.array_equal(data.inputs, X.astype(np.float32)) and "one, on line 2" in data.notes[1]


@pytest.mark.parametrize("first", ["east,1,NA,", "east,1,-,"])
def test_a_first_row_with_no_label_is_a_sample_if_it_has_a_number(first, read):
    assert read(f"{HEADER}{first}\n{''.join(ROWS)}").labels[:3].tolist() == [-1, 0, 1]


@pytest.mark.parametrize(
    "start",
    [
        f"South valley,,,\n{HEADER}",
        f"South valley\n\n{HEADER}",
        "site,b,a,label\n",
        "South valley,,,\nlabel,site,c,d\n",
    ],
)
def test_a_second_table_is_named(start, read):
    with pytest.raises(CefiError, match="a second table starts on line 17"):
        read(HEADER + "".join(ROWS[:15]) + start + "".join(ROWS[15:]))


@pytest.mark.parametrize("times", [2, 3])
def test_a_table_that_pandas_saved_again_and_again(times, read):
    text = CSV
    for _ in range(times):
        text = pd.read_csv(io.StringIO(text)).sample(frac=1, random_state=0).to_csv()
    data = read(text)
    assert list(data.columns.values()).count("left out") == times
    assert sorted(data.inputs.tolist()) == sorted(X.astype(np.float32).tolist())
