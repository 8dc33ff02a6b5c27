"""One table of numbers, in each of its forms."""

import pandas as pd
import pytest

from cefi.bench.report.marks import Marks, in_words
from cefi.bench.report.render.spreadsheet import write_spreadsheet
from cefi.bench.report.render.text import markdown
from cefi.bench.report.table import Absent, Number, Table, Text, Unit

REFIT, SUBSET = "local.refit=True", "gas_drift subset of 4465 + 2232"


@pytest.fixture
def table():
    cell, table = (
        Text("=gas", Marks((REFIT,))),
        Table("t", "T", "", ["Cell", "Who", "Gain", "Sent"]),
    )
    table.naming = 2
    gain = Number(-0.30741, Unit.GAIN, half_width=0.194, lead="best")
    table.add(cell, Text("a", Marks((SUBSET,))), gain, Number(4_850_000, Unit.BYTES))
    table.add(cell, "b", Number(-1e-5, Unit.GAIN), Absent.NOT_RUN)
    return table


def test_a_csv_opens_as_numbers_with_every_rows_name_and_no_footnote(table, tmp_path):
    write_spreadsheet(table, tmp_path / "t.csv")
    found = pd.read_csv(tmp_path / "t.csv")
    assert list(found["Cell"]) == ["'=gas"] * 2 and list(found["Gain"]) == [-0.30741, -1e-5]
    first = found.iloc[0]
    assert (first["Gain (95% low)"], first["Gain (95% high)"]) == (-0.50141, -0.11341)
    assert (first["Sent"], first["Gain (lead)"]) == (4_850_000, "best")
    assert first["Who (marks)"].startswith("a subset of Gas drift")
    assert pd.isna(found["Sent"][1]) and found["Sent (note)"][1] == "not run"


def test_markdown_rounds_last_and_says_each_mark_once(table):
    assert list(filter(None, markdown(table).splitlines()))[3:] == [
        "| =gas | a [a] | **-0.307 ± 0.194** | 4.8 MB |",
        "|  | b | 0.000 | not run |",
        "Throughout: local models train on all their rows.",
        "[a] a subset of Gas drift, with 4,465 training and 2,232 test samples.",
    ]


@pytest.mark.parametrize(
    ("mark", "words"),
    [
        ("local.lr=0.01", "the local models' learning rate set to 0.01"),
        ("mine.uses_bias=False", "mine's uses bias set to off"),
        ("partition.fault=wrong_units", "a faulty peer has wrong units"),
        ("seed 2 is missing", "seed 2 is missing"),
    ],
)
def test_a_mark_is_in_words(mark, words):
    assert in_words(mark) == words
