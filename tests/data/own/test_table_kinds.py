"""Tables of the kinds that people have, each against the values that were written."""

import gzip
import re
import zipfile

import numpy as np
import pandas as pd
import pyreadstat
import pytest

from cefi import CefiError
from cefi.data.dataset import hash_words
from cefi.data.own import limits, read_own
from cefi.data.spec import DatasetSpec

X = np.random.default_rng(0).normal(5, 2, (30, 2)).round(2)
TREES = ["oak", "elm"] * 15
ROWS = [f"{a},{b},{tree}" for (a, b), tree in zip(X, TREES, strict=True)]
BODY = "\n".join(ROWS) + "\n"
CSV = "a,b,label\n" + BODY
TABLE = pd.DataFrame({"a": X[:, 0], "b": X[:, 1], "label": TREES})


@pytest.fixture
def read(tmp_path):
    def reader(content=None, name="table.csv", **options):
        path = tmp_path / name
        if isinstance(content, dict):
            content = pd.DataFrame(content).to_csv(index=False)
        if content is not None:
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_own(path, DatasetSpec(path=str(path), **options))

    return reader


def labels_of(data):
    return [data.class_names[index] for index in data.labels]


def is_the_table(data):
    return np.array_equal(data.inputs, X.astype(np.float32)) and labels_of(data) == TREES


def beside(values, name="extra"):
    return {"a": X[:, 0], "b": X[:, 1], name: values, "label": TREES}


ARFF = "% trees\n@relation t\n@attribute a real\n@attribute b real\n@attribute class {oak,elm}\n"
FROM_R = '"a","b","label"\n' + "".join(f'"r{n}",{row}\n' for n, row in enumerate(ROWS))
FORMS = {
    "no header": (BODY, "t.csv", "-1"),
    "no header, under a title": (f"Trees\n{BODY}", "t.csv", "2"),
    "no header, trailing commas": (BODY.replace("\n", ",\n"), "t.csv", "-1"),
    "a header, and a position": (CSV.replace("label", "tree"), "t.csv", "-1"),
    "years as names": ("2019,2020,tree\n" + BODY, "t.csv", "tree"),
    "pandas' names": ("0,1,2\n" + BODY, "t.csv", "2"),
    "R": (FROM_R.replace(",", " "), "t.txt", None),
    "R with tabs": (FROM_R.replace(",", "\t"), "t.tsv", None),
    "aligned": ("  " + CSV.replace(",", "   ").replace("\n", " \n  "), "t.dat", None),
    "Adult's manner": (BODY.replace(",", ", ") + "\n", "adult.data", "-1"),
    "no suffix": (CSV, "Collection", None),
    "gzip": (gzip.compress(CSV.encode()), "T.CSV.GZ", None),
    "ARFF": (f"{ARFF}@data\n{BODY}", "t.arff", None),
    "single quotes": (re.sub(r"([^,\n]+)", r"'\1'", CSV), "t.csv", None),
    "JSON lines": (TABLE.to_json(orient="records", lines=True), "t.txt", None),
    "JSON": (TABLE.to_json(orient="records", indent=1), "t.json", "-1"),
    "the header again": (CSV.replace(ROWS[9], f"a,b,label\n{ROWS[9]}"), "t.csv", None),
    "UTF-16 with no mark": (CSV.encode("utf-16-le"), "t.csv", None),
    "decimal commas": (CSV.replace(",", ";").replace(".", ","), "t.csv", None),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_every_row(form, read):
    content, name, label = FORMS[form]
    assert is_the_table(read(content, name, label=label))


def test_the_header_can_be_declared(read):
    assert is_the_table(read("1.5,2.5,3\n" + BODY, label="-1", header=True))
    with pytest.raises(CefiError, match="unknown column 'oak'"):
        read(BODY, label="oak")
    with pytest.raises(CefiError, match="no column 3"):
        read(BODY, label="3")


def test_a_first_row_that_may_be_either_is_asked_about(read):
    with pytest.raises(CefiError, match="--header or --no-header"):
        read("400,402,tree\n" + BODY, label="-1")
    assert len(read("400,402,ash\n" + BODY, label="-1", header=False).labels) == 31


def test_a_long_row_is_named_where_there_is_no_header(read):
    with pytest.raises(CefiError, match="line 8 has 4 fields"):
        read(BODY.replace(ROWS[7], f"1,{ROWS[7]}"), label="-1")


def test_arff_dates_and_numbered_categories(read):
    kinds = "@attribute 'the day' date 'yyyy-MM-dd'\n@attribute ward {1,2,7}\n@data\n"
    rows = "".join(f"{row},2021-03-0{n % 9 + 1},{'127'[n % 3]}\n" for n, row in enumerate(ROWS))
    data = read(ARFF + kinds + rows, "t.arff")
    assert data.columns["the day"] == "left out"
    assert np.array_equal(data.inputs[:3, 2:], np.eye(3))


def test_parquet_durations_and_blobs(read):
    table = pd.DataFrame(beside(pd.to_timedelta([1, 2] * 15, "D"))).assign(photo=b"\xff\xd8")
    data = read(table.to_parquet(), "t.parquet")
    assert data.inputs.shape == (30, 4) and "'photo' holds bytes" in data.notes[0]


def test_a_workbook(read, tmp_path):
    def cell(value):
        is_word = value[0].isalpha()
        return (
            f'<c t="inlineStr"><is><t>{value}</t></is></c>' if is_word else f"<c><v>{value}</v></c>"
        )

    sheets = {
        "About": ["Made up"],
        "Codes": ["label,a tree"] * 50,
        "Trees": ["Trees of the park", *CSV.splitlines()],
    }
    with zipfile.ZipFile(tmp_path / "t.xlsx", "w") as book:
        listed = "".join(f'<sheet name="{name}" r:id="{name}"/>' for name in sheets)
        book.writestr("xl/workbook.xml", f"<workbook><sheets>{listed}</sheets></workbook>")
        kind = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
        link = '<Relationship Id="{0}" Type="{1}" Target="{2}"/>'
        links = "".join(link.format(n, f"{kind}/worksheet", f"worksheets/{n}.xml") for n in sheets)
        book.writestr("xl/_rels/workbook.xml.rels", f"<Relationships>{links}</Relationships>")
        main = link.format("main", f"{kind}/officeDocument", "xl/workbook.xml")
        book.writestr("_rels/.rels", f"<Relationships>{main}</Relationships>")
        for name, lines in sheets.items():
            rows = "".join(f"<row>{''.join(map(cell, line.split(',')))}</row>" for line in lines)
            page = f"<worksheet><sheetData>{rows}</sheetData></worksheet>"
            book.writestr(f"xl/worksheets/{name}.xml", page)
    data = read(name="t.xlsx")
    assert is_the_table(data) and "'Trees'" in data.notes[0]
    with pytest.raises(CefiError, match="needs a header row"):
        read(name="t.xlsx", sheet="About")


def test_stata_sas_and_libsvm(read, tmp_path):
    TABLE.astype({"label": "category"}).to_stata(tmp_path / "t.dta", write_index=False)
    assert is_the_table(read(name="t.dta"))
    pyreadstat.write_xport(TABLE, tmp_path / "t.xpt", file_format_version=5)
    assert is_the_table(read(name="t.xpt"))
    pyreadstat.write_xport(
        TABLE.assign(label=[0, 1] * 15), tmp_path / "t.xpt", file_format_version=5
    )
    assert read(name="t.xpt").class_names == ["0", "1"]
    data = read("".join(f"{(-1) ** n:+} 1:{a} 3:{b}\n" for n, (a, b) in enumerate(X)), "t.txt")
    assert data.class_names == ["-1", "1"] and data.inputs.shape == (30, 3)
    assert np.array_equal(data.inputs[:, ::2], X.astype(np.float32))


@pytest.mark.parametrize(("name", "kind"), [("t.sav", "SPSS"), ("t.RData", "R"), ("t.zip", "ZIP")])
def test_a_format_that_is_not_read_is_refused_by_its_name(name, kind, read):
    with pytest.raises(CefiError, match=f"the {kind} format. Export"):
        read(b"\0", name)


@pytest.mark.parametrize("code", [-200, -1, 9999])
def test_a_code_for_a_gap_gets_a_note(code, read):
    assert f"often holds {code}" in read(beside([code] * 3 + list(X[3:, 0] + 5))).notes[1]
    assert not read(beside([0] * 20 + list(X[20:, 0] + 50))).notes[1:]


def test_a_label_that_is_a_measurement_gets_a_note(read):
    table = {"a": np.arange(120) / 7, "label": np.arange(120) % 40 + 20}
    assert "looks like a measurement" in read(table).notes[1]


def test_a_parquet_folder_and_binary_strings(read, tmp_path):
    table = pd.DataFrame({"a": X[:, 0], "b": X[:, 1], "label": [t.encode() for t in TREES]})
    assert is_the_table(read(table.to_parquet(), "t.parquet"))
    table.assign(label=TREES).to_parquet(tmp_path / "parts", partition_cols=["label"])
    (tmp_path / "parts" / "_SUCCESS").touch()
    data = read(name="parts")
    assert labels_of(data) == sorted(TREES)
    assert np.array_equal(data.inputs[:15], X[1::2].astype(np.float32))


@pytest.mark.parametrize(
    "name", ["t.xlsx", "t.parquet", "t.arff", "t.csv.gz", "t.npz", "t.dta", "t.json"]
)
def test_a_file_that_is_not_what_its_name_says(name, read):
    with pytest.raises(CefiError, match=name):
        read(CSV, name)


@pytest.mark.parametrize(
    ("word", "encoding"),
    [
        ("élevé", "cp1252"),
        ("£5", "cp1252"),
        ("👩‍🔬 ✅", "utf-8"),
        ("读共蕾裁", "utf-8"),
        ("猫", "utf-16"),
    ],
)
@pytest.mark.parametrize("before", [0, 400])
def test_an_encoding_is_found_wherever_it_first_shows(word, encoding, before, read):
    text = CSV + BODY * before + BODY.replace("oak", word)
    assert word in read(text.encode(encoding)).class_names


def test_a_character_may_lie_across_two_blocks(read):
    start = CSV + BODY * 150
    assert "猫" in read(start + "1,1.".ljust(2**16 - 2 - len(start), "5") + ",猫\n").class_names


def test_another_code_page_gets_a_note_and_can_be_named(read):
    content = CSV.replace("oak", "дуб").encode("cp1251")
    assert "--encoding" in read(content).notes[0]
    assert read(content, encoding="cp1251").class_names == ["elm", "дуб"]
    with pytest.raises(CefiError, match="not text in utf-8"):
        read(content, encoding="utf-8")


@pytest.mark.parametrize(
    ("counts", "classes"),
    [
        ({"AA": 9, "Aa": 9, "aa": 9}, ["AA", "Aa", "aa"]),
        ({"tAp": 6, "tap": 6, "tOp": 6, "top": 6}, ["tAp", "tap", "tOp", "top"]),
        ({"cat": 9, "Cat": 1, "dog": 9}, ["cat", "dog"]),
        ({"yes": 9, "Yes": 8, "no": 9, "NO": 7}, ["no", "yes"]),
        ({"<=50K": 9, "<=50K.": 8, ">50K": 9}, ["<=50K", ">50K"]),
        ({"q": 9, "Q": 2}, ["Q", "q"]),
        ({"01": 9, "1.50": 9}, ["01", "1.50"]),
    ],
)
def test_which_spellings_are_one_class(counts, classes, read):
    labels = np.repeat(list(counts), list(counts.values()))
    table = {"a": np.arange(len(labels)) / 7, "label": labels}
    assert read(table).class_names == classes
    assert set(read(table, keep=["label"]).class_names) == set(counts)


@pytest.mark.parametrize("typed", ["oak\0", "\x1b[32moak\x1b[0m"])
def test_what_cannot_be_seen_makes_no_new_class(typed, read):
    assert is_the_table(read(CSV.replace("oak", typed, 1)))


def test_na_is_no_class_unless_it_is_kept(read):
    content = CSV.replace("elm", "NA", 4).replace("oak", "?", 2)
    data = read(content)
    assert data.class_names == ["elm", "oak"] and data.is_unlabelled.sum() == 6
    assert re.match(r"Rows with no 'label' .*: 6 rows, the first on line 2.*--keep", data.notes[1])
    assert "NA" in read(content, keep=["label"]).class_names


DAYS = pd.date_range("2021-01-09", periods=6, freq="17D").repeat(5)
UNUSABLE = {
    **{
        form: (DAYS.strftime(form), "dates")
        for form in ("%F", "%d/%m/%y", "%d.%m.%Y %H:%M", "%b %d, %Y", "%d-%b-%y", "%Y-%m", "%B %Y")
    },
    "German dates": ([f"{n % 6 + 1}. März 2021" for n in range(30)], "dates"),
    "codes": ([f"AB {n}" if n % 4 == 0 else 1000 + 37 * n for n in range(30)], "codes"),
    "names": ([f"Doe{n}, Mr. John Henry" for n in range(30)], "--text"),
    "mixed units": ([f"{n} {'kg' if n % 2 else 'lb'}" for n in range(30)], "units"),
    "a counter with gaps": ([n * 2 + n // 7 for n in range(30)], "an id"),
    "a long counter with gaps": ([10**9 + n * 2 + n // 7 * 900 for n in range(30)], "an id"),
    "phone numbers": ([5_550_000_000 + n**5 * 7919 % 10**7 for n in range(30)], "an id"),
    "a long counter": ([10**9 + n * 7 % 30 for n in range(30)], "an id"),
}


@pytest.mark.parametrize("kind", UNUSABLE)
def test_an_unusable_column_is_left_out_with_a_note(kind, read):
    values, why = UNUSABLE[kind]
    data = read(beside(values))
    assert is_the_table(data) and data.columns["extra"] == "left out"
    assert any("'extra'" in note and why in note for note in data.notes)


def test_a_spreadsheets_numbers_for_days_are_dates_where_the_name_says_so(read):
    days = 44_000 + np.arange(30) * 37 % 29 * 11
    assert is_the_table(read(beside(days, "Visit date")))
    assert read(beside(days, "income")).columns["income"] == "number"


def test_too_many_categories_are_left_out(read):
    towns = [f"{'NS'[n % 2]}{n % 300}" for n in range(900)]
    data = read({"a": np.arange(900) / 7, "town": towns, "y": TREES * 30})
    assert data.inputs.shape == (900, 1) and "300 categories" in data.notes[-1]


SALARIES = 20_000 + np.cumsum(np.random.default_rng(0).integers(1, 3000, 30))


@pytest.mark.parametrize(
    ("written", "values"),
    [
        (SALARIES, SALARIES),
        (1e9 + X[:, 0] * 1e6, 1e9 + X[:, 0] * 1e6),
        ([f"{50 + n % 9} kg" for n in range(30)], [50 + n % 9 for n in range(30)]),
        ([f"{n % 9 - 4.5}°C" for n in range(30)], [n % 9 - 4.5 for n in range(30)]),
        (["$1,234.50", "(7)", "12%", "-", "١٢"] * 6, [1234.5, -7, 0.12, np.nan, 12] * 6),
    ],
)
def test_a_measure_is_a_number(written, values, read):
    np.testing.assert_allclose(read(beside(written)).inputs[:, 2], values, rtol=1e-6)


def test_a_slip_makes_no_new_category(read):
    data = read(beside(["Easton."] + ["Easton", "Weston"] * 14 + ["weston"]))
    assert data.inputs[:, 2].tolist() == [1] + [1, 0] * 14 + [0] and data.inputs.shape[1] == 4


def test_a_category_is_one_however_it_is_typed_but_genotypes_are_not(read):
    assert read(beside(["male", "Male", "female"] * 10)).inputs.shape[1] == 2 + 2
    assert read(beside(["AA", "Aa", "aa"] * 10)).inputs.shape[1] == 2 + 3


def test_what_first_shows_far_down_decides_for_the_whole_table(read):
    early = "a;b;label\n" + "1.000;2;x\n3.000;4;z\n" * 600
    assert read(early + "5;6;x\n").inputs[0].tolist() == [1, 2]
    assert read(early + "5;6,5;x\n").inputs[[0, -1]].tolist() == [[1000, 2], [5, 6.5]]
    for last, cause in (("5;6", "2 fields"), ("5;6;x;7", "4 fields"), ("5;6;x;7\n5;6", "4 fields")):
        with pytest.raises(CefiError, match=f"line 1202 has {cause}"):
            read(early + last)


def test_a_short_row_is_no_gap_though_a_long_one_makes_up_for_it(read):
    text = "label,a,b\n" + "x,1.5,\nz,2.5,3\n" * 5
    assert np.isnan(read(text + ",,\n").inputs).sum() == 5
    with pytest.raises(CefiError, match="line 12 has 2 fields"):
        read(text + "x,1\nz,2,3,\n")


REMARKS = [f"{n % 2}\tthis is remark {n} on item {n * 3}" for n in range(30)]


@pytest.mark.parametrize("closing", ["", '0\tand so it ended, he said"', '0\t"Hello" he said'])
def test_a_stray_quote_loses_no_row(closing, read):
    lines = [*REMARKS[:4], '0\t"what a start it was', *REMARKS[5:9], closing or REMARKS[9]]
    text = "\n".join([*lines, *REMARKS[10:]])
    assert len(read(text, label="0").labels) == 30
    with pytest.raises(CefiError, match=r"line 5 has a (stray )?quote"):
        read(text.replace(",", "").replace("\t", ","), label="0")


def test_a_text_of_several_lines_is_one_row_and_later_lines_keep_their_numbers(read):
    table = {"text": [f"Dear {n},\nthank you, again" for n in range(30)], "label": TREES}
    assert labels_of(read(table)) == TREES
    assert "one, on line 60" in read({**table, "label": [*TREES[1:], ""]}).notes[1]


def test_cells_under_no_name_are_left_out_and_located(read):
    rows = [f"{line},," for line in ["kind\tmessage", *REMARKS]]
    rows[12] = f"{REMARKS[11]}, and its tail,"
    data = read("\n".join(rows).replace("\t", ","), label="kind")
    assert len(data.labels) == 30 and "line 13" in data.notes[0]


def test_text_in_any_script_has_words(read):
    data = read({"review": [f"很好吃黄暑昃辰{chr(0x4E00 + n)}" for n in range(30)], "label": TREES})
    assert data.modality == "text" and data.inputs.shape == (30, 8)
    heart, lentils = hash_words(["यह दिल", "यह दाल"])
    assert len(heart) == 2 and heart[0] == lentils[0] and heart[1] != lentils[1]


def test_prose_beside_few_features_is_what_is_learnt_from(read):
    table = {"text": [line[2:] for line in REMARKS], "stars": X[:, 0], "label": TREES}
    assert read(table).columns == {"text": "text", "stars": "left out", "label": "label"}
    assert read(table, ignore=["text"]).modality == "vector"


@pytest.mark.parametrize("form", ["no header", "gzip", "ARFF"])
def test_too_many_rows_are_refused_before_any_is_parsed(form, read, monkeypatch):
    content, name, label = FORMS[form]
    monkeypatch.setattr(limits, "SAMPLES", 29)
    for parser in ("pandas.read_csv", "arff.load"):
        monkeypatch.setattr(parser, None)
    with pytest.raises(CefiError, match="over the limit of 29"):
        read(content, name, label=label)
