import io

import numpy as np
import pandas as pd
import pytest

from cefi import CefiError
from cefi.data.own import limits, read_own
from cefi.data.spec import DatasetSpec

ROWS = [f"{n * 7 % 11}.5,{['red', 'grün'][n % 2]},{['Öl', 'b', 'c'][n % 3]}" for n in range(24)]
CLEAN = "\n".join(["size,colour,Plant kind", *ROWS]) + "\n"


@pytest.fixture
def read(tmp_path):
    def reader(content, name="table.csv", **options):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_own(path, DatasetSpec(path=str(path), **{"label": "plant kind", **options}))

    return reader


def with_column(name, values):
    lines = zip([name, *values], CLEAN.splitlines(), strict=True)
    return "".join(f"{value},{line}\n" for value, line in lines)


def parquet(text):
    return pd.read_csv(io.StringIO(text)).to_parquet()


def test_a_clean_table(read):
    data = read(CLEAN)
    assert data.class_names == ["b", "c", "Öl"] and data.labels[:3].tolist() == [2, 0, 1]
    assert data.inputs[:2].tolist() == [[0.5, 0, 1], [7.5, 1, 0]]


SAVED = {
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "tabs": CLEAN.replace(",", "\t"),
    "BOM": CLEAN.encode("utf-8-sig"),
    "UTF-16": CLEAN.encode("utf-16"),
    "Windows-1252": CLEAN.encode("cp1252"),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "blank rows": CLEAN.replace("\n", "\n\n,,\n"),
    "title": f"Plants, 2024\n\n{CLEAN}",
    "separator line": "sep=;\n" + CLEAN.replace(",", ";"),
    "other spelling": CLEAN.replace("Plant kind", " PLANT_KIND "),
    "a label typed otherwise": CLEAN.replace("Öl", "o\u0308ｌ.", 1),
    "trailing commas": CLEAN.replace("\n", ",,\n"),
    "id": with_column("Patient ID", [n * 37 % 101 for n in range(24)]),
    "pandas index": with_column("", range(24)),
    "row counter": with_column("sample", range(100, 124)),
}


@pytest.mark.parametrize("form", [*SAVED, "Parquet"])
def test_a_table_as_people_save_it_equals_the_clean_one(form, read):
    clean = read(CLEAN)
    data = read(parquet(CLEAN), "table.parquet") if form == "Parquet" else read(SAVED[form])
    assert np.array_equal(data.inputs, clean.inputs) and np.array_equal(data.labels, clean.labels)
    assert data.class_names == clean.class_names


def test_an_id_is_reported_and_can_be_kept(read):
    assert "'Patient ID' looks like an id" in read(SAVED["id"]).notes[0]
    assert read(SAVED["id"], keep=["patient id"]).inputs.shape == (24, 4)


def test_missing_values_keep_their_rows_and_are_reported(read):
    data = read(CLEAN.replace("0.5,red", "NA,", 1))
    assert len(data.labels) == 24 and np.isnan(data.inputs).sum() == 1
    assert [note.split(".")[0] for note in data.notes] == [
        "The column 'size' lacks 1 of its values",
        "The column 'colour' lacks 1 of its values",
    ]


def test_text_is_found_and_integer_labels_sort_as_numbers(read):
    rows = [f'"review {n}, in five words",{[10, -1, 9][n % 3]}' for n in range(24)]
    data = read("\n".join(["review,label", *rows]), label=None)
    assert data.modality == "text" and data.inputs.shape == (24, 5)
    assert data.class_names == ["-1", "9", "10"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (CLEAN + "1.5,red\n", "line 26 has 2 fields"),
        (CLEAN + "1.5x,red,b\n", "line 26: '1.5x' is not a number"),
        (CLEAN + '"1,5",red,b\n', "decimal point.*line 26.*decimal comma"),
        (CLEAN + '"1.5,red,b\n', "line 26 has a quote"),
        ("size;plant kind\n1,500;a\n2,500;b\n", "may mark decimals or thousands"),
        (CLEAN.replace("Plant kind", "Plant kinds"), "Did you mean 'Plant kinds'"),
        (CLEAN.replace("colour", "size"), "two columns are named 'size'"),
        ("", "needs a header row"),
        (bytes(range(256)), "not text"),
    ],
)
def test_a_bad_table_names_the_file_and_the_cause(content, cause, read):
    with pytest.raises(CefiError, match=f"table.csv: .*{cause}"):
        read(content)


@pytest.mark.parametrize("limit", ["TABLE_BYTES", "SAMPLES", "CLASSES", "COLUMNS"])
def test_a_table_past_a_limit_is_refused(limit, read, monkeypatch):
    monkeypatch.setattr(limits, limit, 2)
    with pytest.raises(CefiError, match="over the limit of 2"):
        read(CLEAN)
