"""The report, from made-up metrics whose right answers can be worked out by hand."""

import re
import shutil
import subprocess

import pandas as pd
import pytest
from PIL import Image
from scipy import stats
from support.made_up_results import GAINS, row_of, write
from support.needs import missing

from cefi import CefiError
from cefi.bench.report.build import build_report
from cefi.bench.report.choices import Choices
from cefi.bench.report.method_names import MethodNames
from cefi.bench.report.pages.suite_page import suite_page
from cefi.bench.report.render import latex
from cefi.bench.report.render.canvas import Canvas
from cefi.bench.report.render.notes import notes_of
from cefi.bench.report.render.text import markdown
from cefi.bench.report.statistics import paired, select
from cefi.bench.report.table import Number, Table
from cefi.bench.report.views import experiment_tables, summary, terminal
from cefi.bench.results.reader import load
from cefi.cli import main

USUAL = Choices(), MethodNames()


def headline(*folders):
    return summary.headline(load(folders), *USUAL)


def test_an_interval_is_over_seeds_and_not_over_origins(tmp_path):
    metrics = load([write(tmp_path)]).metrics
    found = paired(select(metrics, "cefi_plus"), select(metrics, "solo"))
    low, high = stats.ttest_1samp([0.2 + gain for gain in GAINS], 0).confidence_interval()
    assert (found.mean - found.half_width, found.mean + found.half_width) == pytest.approx(
        (low, high)
    )


def test_ours_the_papers_and_the_difference_stand_side_by_side(tmp_path):
    (table,) = experiment_tables.rules(load([write(tmp_path)]).metrics, MethodNames())
    found = row_of(table, "Soft Voting")
    assert (found["Mild"], found["Mild, the paper's"]) == ("0.800 ± 0.010", "0.774 (ours +0.026)")


def test_the_best_rule_is_never_the_oracle_and_a_shortfall_is_listed(tmp_path):
    results = load([write(tmp_path)])
    assert row_of(summary.headline(results, *USUAL), "UCI-HAR")["CE-FI best"] == "0.800 ± 0.000"
    assert row_of(summary.differences(results, *USUAL), "UCI-HAR")["cefi_plus falls short"] == "yes"


def test_bold_is_a_lead_outside_its_interval_and_never_the_papers(tmp_path):
    def beside(soft_vote):
        return headline(write(tmp_path, accuracy={("cefi", "soft_vote"): soft_vote}))

    assert "**0." not in markdown(beside(0.7))
    row = row_of(table := beside(0.6), "UCI-HAR")
    assert (row["Paper"], row["cefi_plus"]) == ("0.774", "0.730 ± 0.036")
    assert re.findall(r"\*\*(0.*?)\*\*", markdown(table)) == ["0.730 ± 0.036"]
    typeset = latex.table_float(table)
    assert re.findall(r"textbf{(.*?)}", typeset) == ["0.730"] and r"\label{tab:headline}" in typeset


def test_a_user_chooses_the_cells_pairs_digits_and_caption_and_drops_the_paper(tmp_path):
    folders = [str(write(tmp_path / part, partition=part)) for part in ("mild", "skewed")]
    flags = ["--cell", "har skewed", "--pair", "solo", "cefi_plus", "--digits", "2", "--no-paper"]
    assert main(["report", *folders, "--out", str(tmp_path), *flags, "--caption", "Mine"]) == 0
    lines = (tmp_path / "tables/differences.md").read_text().splitlines()
    assert lines[2::2] == ["| Cell | Solo − cefi_plus |", "| UCI-HAR, Skewed | -0.23 ± 0.09 |"]
    assert r"\caption{Mine.}" in (tmp_path / "tables/headline.tex").read_text()
    assert "0.774" not in (tmp_path / "index.html").read_text()


def test_a_minus_leaves_out_a_cell_that_has_all_of_anothers_words(tmp_path):
    unshared = write(tmp_path / "b", experiment="b", shared_set="made_up")
    kept = Choices(cells=["har -made"]).of_cells(load([write(tmp_path / "a"), unshared]))
    assert [key["shared_set"] for key in kept.cells()] == ["uci_har"]


def test_the_terminal_gives_a_methods_own_marks_under_its_name(tmp_path):
    results = load([write(tmp_path, marks="a subset")])
    results.metrics.loc[results.metrics["method"] == "cefi_plus", "marks"] += "; fed_et.rounds=2"
    assert terminal.summary(results, *USUAL).splitlines()[-2:] == [
        "(1) UCI-HAR, Mild, 3 seeds. Marks: a subset",
        "cefi_plus: 2 rounds of federated learning",
    ]


def test_a_wide_table_spans_the_page_or_is_split_and_is_never_shrunk():
    def floats(columns):
        header = ["Cell", *(f"m{k}" for k in range(columns))]
        typeset = latex.table_float(
            Table("t", "T", "", header, [["a", *[Number(0.123)] * columns]])
        )
        assert "resizebox" not in typeset and typeset.count("0.123") == columns
        return re.findall(r"begin{(table.?)}", typeset)

    assert (floats(3), floats(10), floats(24)) == (["table"], ["table*"], ["table*"] * 2)


@pytest.mark.parametrize(
    ("other", "rows"),
    [
        ({}, 1),
        ({"accuracy": {("solo", "none"): 0.4}}, 2),
        ({"marks": "a subset"}, 2),
        ({"seeds": [1]}, 2),
    ],
)
def test_experiments_share_a_headline_row_only_if_they_agree(other, rows, tmp_path):
    first = write(tmp_path / "a", [0], accuracy={("cefi_strict", "calibrated"): 0.65})
    further = {("cefi_moments", "lda"): 0.75} | other.get("accuracy", {})
    second = write(tmp_path / "b", **{"seeds": [0], **other, "accuracy": further}, experiment="b")
    results = load([first, second]).only(["solo", "cefi_strict", "cefi_moments"])
    table = summary.headline(results, *USUAL)
    assert len(table.rows) == rows
    assert row_of(table, "UCI-HAR")["cefi_moments"] == ("0.750" if rows == 1 else "")


def test_methods_are_chosen_ordered_and_named_and_figures_have_the_width(tmp_path):
    flags = ["--method", "cefi_plus=Ours", "--method", "solo", "--width", "8.89cm"]
    assert main(["report", str(write(tmp_path / "in")), "--out", str(tmp_path), *flags]) == 0
    columns = list(pd.read_csv(tmp_path / "tables/headline.csv"))
    assert [title for title in columns if "(" not in title] == ["Cell", "Seeds", "Ours", "Solo"]
    widths = {Image.open(path).width for path in tmp_path.glob("figures/*.png")}
    assert widths == {3.5 * 120}


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--method", "cefi_pluss"], "no method 'cefi_pluss', only solo, cefi, cefi_plus"),
        (["--method", "solo", "--method", "solo=Alone"], "twice"),
        (["--method", "solo", "--method", "cefi=Solo"], "one name"),
        (["--pair", "solo", "analytic"], "no method 'analytic'"),
        (["--cell", "mnist"], "no cell has the words"),
        (["--metric", "auc"], "have no auc"),
        (["--metric", "log_loss", "--percent"], "leave out --percent"),
        (["--name-cell", "mnist", "M"], "must pick out one cell, and fits 0"),
        (["--width", "8.5"], "a number and a unit"),
        (["--width", "8.5mm"], "must be from"),
    ],
)
def test_a_bad_choice_is_named_and_nothing_is_written(flags, cause, tmp_path, capsys):
    assert main(["report", str(write(tmp_path)), "--out", str(tmp_path / "out"), *flags]) != 0
    assert cause in capsys.readouterr().err and not (tmp_path / "out").exists()


def test_a_title_puts_an_experiments_items_under_the_papers_numbers(tmp_path):
    results = load([write(tmp_path, name="Series (Figs. 7 and 14, Table II(c))")])
    parts = {part.title: part for part in suite_page(results, Choices(), Canvas()).parts}
    placed = {s.slug: [item.slug for item in s.items] for s in parts["Against the paper"].folded}
    assert list(placed)[1:] == ["paper-table-i", "paper-table-ii-c", "paper-fig-7"]
    assert placed["paper-table-ii-c"] == ["table-ii-c", "har-rules-1"]
    assert placed["paper-fig-7"] == ["har-accuracy"]


def test_a_missing_seed_is_marked_until_another_run_supplies_it(tmp_path):
    first, second = write(tmp_path / "a", (0, 1), gaps=[2]), write(tmp_path / "b", (2,))
    assert list(map(str, notes_of(headline(first)))) == ["Throughout: seed 2 is missing."]
    merged = headline(first, second)
    assert merged == headline(write(tmp_path / "whole")) and not notes_of(merged)


def test_two_rows_with_one_key_are_an_error(tmp_path):
    with pytest.raises(CefiError, match="two rows of metrics have one key"):
        load([write(tmp_path / "a"), write(tmp_path / "b", (0,))])


def test_names_stay_text_and_the_latex_compiles(tmp_path):
    name = r"<b>|\input{x} $^_^$ & 50% #1 ~ [猫]"
    build_report([write(tmp_path / "in", name=name, dataset=name, marks=name)], tmp_path / "out")
    page = (tmp_path / "out/index.html").read_text()
    assert "&lt;b&gt;|\\input{x}" in page and "<b>" not in page
    assert r"\<b\>\|\\input" in (tmp_path / "out/tables/headline.md").read_text()
    if not shutil.which("pdflatex"):
        missing("needs pdflatex")
    compile_ = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "all.tex"]
    for folder in ("tables", "figures"):
        done = subprocess.run(compile_, cwd=tmp_path / "out" / folder, capture_output=True)
        assert done.returncode == 0, done.stdout.decode(errors="replace")


def test_a_users_file_in_a_report_is_set_aside_and_our_old_files_go(tmp_path, capsys):
    out, own = tmp_path / "out", {"tables/headline.csv": "a,b", "headline.txt": "mine"}
    (out / "tables").mkdir(parents=True)
    for name, text in (own | {"tables/mine.csv": "c,d"}).items():
        (out / name).write_text(text)
    build_report([write(tmp_path / "a", experiment="a")], out)
    (aside,) = (out / "earlier").iterdir()
    assert {str(p.relative_to(aside)): p.read_text() for p in aside.rglob("*.*")} == own
    said = capsys.readouterr().err
    assert all(name in said for name in [*own, str(aside)])

    (out / "tables/a-methods.tex").write_text("edited")
    build_report([write(tmp_path / "b", experiment="b")], out)
    (kept,) = max((out / "earlier").iterdir()).rglob("*.*")
    assert kept.read_text() == "edited" and not list(out.glob("*/a-*"))
    assert (out / "tables/mine.csv").read_text() == "c,d"


def test_an_earlier_releases_report_leaves_no_old_table_in_place(tmp_path):
    (tmp_path / "tables").mkdir()
    (tmp_path / "tables/old-methods.csv").write_text("0.5")
    (tmp_path / ".contents").write_text("headline\nold-methods")
    build_report([write(tmp_path / "in")], tmp_path)
    (moved,) = tmp_path.rglob("old-methods.csv")
    assert "earlier" in moved.parts and moved.read_text() == "0.5"


def test_a_table_for_a_paper_has_methods_as_rows_and_the_users_words(tmp_path):
    marked = write(tmp_path / "b", partition="skewed", marks="local.refit=True")
    flags = ["--name-cell", "skewed", "Hard & skewed", "--percent", "--one-note", "--no-paper"]
    flags += ["--latex-caption", r"Accuracy at $\alpha$.", "--out", str(tmp_path)]
    assert main(["report", str(write(tmp_path / "a")), str(marked), *flags]) == 0
    typeset = (tmp_path / "tables/by-method.tex").read_text()
    assert typeset.count(r"\begin{table") == 1 and r"\caption{Accuracy at $\alpha$.}" in typeset
    assert re.search(r"Solo & 50\.0 & ~\$\\pm\$ 0\.0 & 50\.0 ", typeset)
    assert re.findall(r"par{\\raggedright (.*)\\par", typeset) == [
        r"Hard \& skewed: local models train on all their rows."
    ]


def test_the_lowest_log_loss_leads(tmp_path):
    results = load([write(tmp_path)])
    results.metrics["log_loss"] = results.metrics["accuracy"]
    table = summary.headline(results, Choices(metric="log_loss"), MethodNames())
    assert re.findall(r"\*\*(0.*?)\*\*", markdown(table)) == ["0.500 ± 0.000"]


def test_a_number_names_its_commit_only_where_a_table_mixes_them(tmp_path):
    old = write(tmp_path / "a", commit="a" * 40)
    assert not notes_of(headline(old))
    metrics = pd.read_csv(old / "metrics.csv")
    metrics.loc[metrics["method"] == "cefi_plus", "commit"] = "b" * 40
    metrics.to_csv(old / "metrics.csv", index=False)
    assert row_of(table := headline(old), "UCI-HAR")["cefi_plus"].endswith(" [a]")
    assert list(map(str, notes_of(table))) == [
        "Unless noted, made by commit aaaaaaa.",
        "[a] made by commit bbbbbbb.",
    ]
