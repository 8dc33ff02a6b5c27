"""The results in the repository, and what is made of them."""

import html
import io
import json
import re
import shutil
import subprocess
from collections import defaultdict
from urllib.parse import unquote

import numpy as np
import pandas as pd
import pytest
from support.needs import missing
from support.runs import ROOT, command

from benchmarks import sites, small_sites
from cefi.bench.plan.plan import load_plan
from cefi.bench.plan.suite import Experiment
from cefi.bench.report.build import build_site
from cefi.bench.report.choices import Choices
from cefi.bench.report.method_names import MethodNames
from cefi.bench.report.paper import published
from cefi.bench.report.paper.comparison import comparisons
from cefi.bench.report.render.figure import Plot
from cefi.bench.report.render.printed import written
from cefi.bench.report.statistics import gains, select
from cefi.bench.report.views.summary import headline
from cefi.bench.report.wording import number
from cefi.bench.results.reader import CELL, groups, load

SUITES = ("comparison", "cifar10", "gpu", "cpu", "privacy")
PAGES = ["index.html", *(f"{name}/index.html" for name in SUITES)]
pytestmark = pytest.mark.xdist_group("site")


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        # Saving figures is slow, and the quick suite's test saves one of each kind.
        patch.setattr(Plot, "write", lambda plot, to: None)
        out = tmp_path_factory.mktemp("site")
        build_site([ROOT / "results" / name for name in SUITES], out)
    return out


def without_dates(page):
    """A copy that lacks the history cannot date a commit."""
    return re.sub(r'<p class="code-age">.*', "", page.read_text()).splitlines()


def test_the_published_pages_and_tables_follow_from_the_metrics(site):
    for page in PAGES:
        assert without_dates(site / page) == without_dates(ROOT / "reports" / page), page
    for table in (
        path for page in PAGES for path in (ROOT / "reports" / page).parent.glob("tables/*.md")
    ):
        assert table.read_text() == (site / table.relative_to(ROOT / "reports")).read_text()


@pytest.mark.parametrize("page", PAGES)
def test_every_link_leads_to_a_committed_page_or_file_and_every_csv_has_numbers(page):
    pages = {(ROOT / "reports" / p).resolve(): (ROOT / "reports" / p).read_text() for p in PAGES}
    here, tables = (ROOT / "reports" / page).resolve(), 0
    for name, link in re.findall(r'<a (?:download="(.*?)" )?href="(.*?)"', pages[here]):
        if name.endswith(".csv"):
            table = pd.read_csv(io.StringIO(unquote(html.unescape(link).partition(",")[2])))
            assert len(table) and table.iloc[:, 0].notna().all(), name
            texts = table.select_dtypes(exclude="number").stack().dropna()
            assert not texts.astype(str).str.match(r"'?[+-]?\d+\.\d|\[\w+\] ").any(), name
            tables += 1
        elif name.endswith(".pdf"):
            assert (here.parent / link).read_bytes().startswith(b"%PDF")
            assert (here.parent / link).with_suffix(".png").exists()
        elif not name:
            path, _, anchor = link.partition("#")
            target = pages[(here.parent / path).resolve() if path else here]
            assert not anchor or f'id="{anchor}"' in target, link
    assert tables == pages[here].count("<table")
    assert not re.search(r"[ >(]-0\.000\b|seed\(s\)|light_112", pages[here])
    assert not re.search(r'class="note">[^<]*\w\.\w+=', pages[here]), "a mark is a raw setting"


@pytest.mark.parametrize("page", PAGES)
def test_the_tables_fit_a_two_column_article(page, site):
    if not shutil.which("pdflatex"):
        missing("needs pdflatex")
    compile_ = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "-draftmode", "all.tex"]
    done = subprocess.run(compile_, cwd=(site / page).parent / "tables", capture_output=True)
    said = done.stdout.decode(errors="replace")
    assert done.returncode == 0 and "Float too large" not in said, said[-2000:]
    assert max(map(float, re.findall(r"\(([\d.]+)pt too wide", said)), default=0) < 10


def test_the_readme_gives_the_sites_verdict():
    front = (ROOT / "reports/index.html").read_text()
    pattern = r"<strong>(.*?)</strong> .*We tested (\d+).* numbers, and (\d+) of ours are close"
    ((lead, tested, close),) = re.findall(pattern, front)
    (said,) = (part for part in (ROOT / "README.md").read_text().split("\n\n") if lead in part)
    assert {tested, close} <= set(re.findall(r"\d+", said))


@pytest.mark.parametrize("name", SUITES)
def test_the_published_metrics_are_whole_and_name_only_real_commits(name):
    results = load([ROOT / "results" / name])
    assert not results.missing and set(results.metrics["evaluate_on"]) == {"test"}
    commits = {run["commit"] for run in results.environments}
    if None in commits:  # it ran from a copy with no history, and must then have its patch
        patch = (ROOT / "results" / name / "replay.patch").read_text()
        assert "CUDAGraph" in patch and "replay.patch" in (ROOT / "docs/results.md").read_text()
    git = ["git", "-C", ROOT, "rev-parse"]
    if subprocess.run([*git, "--is-shallow-repository"], capture_output=True).stdout != b"false\n":
        pytest.skip("this copy lacks the history")
    for commit in commits - {None}:
        assert command([*git, "--verify", f"{commit}^{{commit}}"]).strip() == commit


@pytest.mark.parametrize("name", SUITES)
def test_the_suite_defines_each_published_experiment_as_it_was_run(name):
    run = json.loads((ROOT / "results" / name / "config.json").read_text())
    suite = load_plan({"suite_file": ROOT / f"config/{name}.yaml"}).suite
    for experiment in run["only"] or run["experiments"]:
        ran, planned = Experiment(**run["experiments"][experiment]), suite.experiments[experiment]
        assert ran.seed == planned.seed[: len(ran.seed)]
        assert sorted(ran.methods) == sorted(planned.methods)  # a merge may order them otherwise
        assert ran == planned.model_copy(update={"seed": ran.seed, "methods": ran.methods})


def test_the_cells_that_trained_in_bf16_are_marked_and_no_others():
    results = load([ROOT / "results/gpu"])
    for row in [*results.metrics.to_dict("records"), *results.analyses]:
        assert ("local.precision=bf16" in row["marks"]) == (row["encoders"] == "scratch")


@pytest.mark.parametrize(
    ("suite", "sentence"),
    [
        ("cifar10", "Of its {} in Table II(b), ours are within 0.03 in {}."),
        ("gpu", "{} entries in Table II(b), ours are within 0.03 in {},"),
    ],
)
def test_how_many_entries_of_table_2b_we_come_close_to(suite, sentence):
    compared = comparisons(load([ROOT / "results" / suite]))
    verdicts = [one.verdict for one in compared if one.table == "Table II(b)"]
    said = sentence.format(len(verdicts), verdicts.count("close"))
    assert said in (ROOT / "docs/results.md").read_text()


def test_how_far_table_2b_is_from_the_rows_that_it_replaced():
    replaced = pd.read_csv(ROOT / "results/cifar10/replaced.csv")
    old = replaced.groupby(["partition", "rule"])["accuracy"].mean()
    changes = pd.Series(
        {
            (one.key["partition"], one.quantity): one.ours.mean
            for one in comparisons(load([ROOT / "results/cifar10"]))
            if one.table == "Table II(b)"
        }
    ).sub(old.rename_axis([None, None]))
    disjoint = changes["disjoint"].drop("random")
    record = (ROOT / "results/cifar10/README.md").read_text()
    assert f"within {changes.drop('disjoint').abs().max():.3f} of it" in record
    assert f"{disjoint.min():.2f} to {disjoint.max():.2f} higher" in record


@pytest.mark.parametrize(
    ("suite", "sentence"),
    [
        ("cifar10", "{} entries in Table II(a), ours are within 0.03 in {}, and all are lower"),
        ("cpu", "where {1} of its {0} entries is within 0.03 and the others are lower"),
    ],
)
def test_how_many_entries_of_table_2a_we_come_close_to(suite, sentence):
    compared = comparisons(load([ROOT / "results" / suite]))
    gaps = [one.gap for one in compared if one.table == "Table II(a)"]
    close = sum(abs(gap) <= 0.03 for gap in gaps)
    assert sentence.format(len(gaps), close) in (ROOT / "docs/results.md").read_text()
    assert max(gaps) < (0 if suite == "cifar10" else 0.03)


def test_each_readings_distance_from_the_paper_is_the_runs():
    rows = load([ROOT / "results/readings"]).metrics
    assert set(rows["evaluate_on"]) == {"dev"}
    gaps = defaultdict(list)
    for key, origins in groups(rows, [*CELL, "rule"]):
        if paper := published.lookup(key, key["rule"]):
            gaps[paper.table, key["sweep"]].append(abs(origins["accuracy"].mean() - paper.value))
    record = (ROOT / "results/readings/README.md").read_text()
    assert gaps
    for own in map(pd.Series, gaps.values()):
        assert f"| {own.mean():.3f} | {(own <= 0.03).sum()} |" in record


def test_the_first_release_agrees_with_later_code_on_the_same_features():
    first = pd.read_csv(ROOT / "results/readings/first-release.csv")
    later = load([ROOT / "results/readings"]).metrics.query(
        "experiment == 'cifar10' and not sweep.str.contains('True')"
    )
    old, new = (rows.groupby(["partition", "rule"])["accuracy"].mean() for rows in (first, later))
    assert ((new - old).abs() < 0.002).sum() == 4 * 9


def test_the_figures_of_table_4_are_the_runs():
    rows = load([ROOT / "results/cpu"]).metrics.query("experiment.str.contains('mnist_dirichlet')")
    gaps = []
    for key, cell in groups(rows, CELL):
        assert set(cell["seed"]) == set(range(5))
        gain = gains(select(cell, "cefi"), select(cell, "solo")).mean()
        gaps.append(abs(gain - published.lookup(key, "gain").value))
    close = sum(gap <= 0.03 for gap in gaps)
    said = f"within 0.03 in {close} of {len(gaps)}, and at most {max(gaps):.3f} away"
    assert said in (ROOT / "docs/results.md").read_text()


def headline_of(name):
    table = headline(load([ROOT / "results" / name]), Choices(), MethodNames())
    rows = [dict(zip(table.titles, row, strict=True)) for row in reversed(table.rows)]
    # Where two experiments have a cell, each is named in brackets, and the first counts.
    return {re.sub(r" \(.*\)", "", str(row["Cell"])): row for row in rows}


def accuracies_under(heading):
    """Reads the first table of a section of the manual's results, by its rows' names."""
    section = (ROOT / "docs/results.md").read_text().partition(f"### {heading}\n")[2]
    table = next(part for part in section.split("\n\n") if part.startswith("|"))
    rows = ([text.strip() for text in line.split("|")[1:-1]] for line in table.splitlines()[2:])
    return {name: numbers for name, *numbers in rows}


def test_the_manuals_accuracies_on_whole_cifar10_are_the_reports():
    report, said = headline_of("cifar10"), accuracies_under("Whole CIFAR-10")
    columns = ["Solo", "Paper", "CE-FI best", "cefi_auto", "cefi_strict", "cefi_plus"]
    assert len(said) == 8
    for cell, numbers in said.items():
        setup = cell.replace("ViTs", "three light ViTs").replace("Unlike", "light unlike encoders")
        row = report[f"CIFAR-10, {setup}"]
        assert numbers == [written(row[column]).partition(" ")[0] for column in columns]


def test_the_manuals_accuracies_of_earlier_versions_are_the_reports():
    on_cpu, on_gpu = headline_of("cpu"), headline_of("gpu")
    columns = ["Solo", "Paper", "CE-FI best", "cefi_strict", "cefi_plus"]
    said = accuracies_under("Results of earlier versions")
    assert said
    for cell, numbers in said.items():
        is_cifar = cell.startswith("CIFAR")
        row = on_gpu[cell.replace(",", ", stand-in encoders,")] if is_cifar else on_cpu[cell]
        assert numbers == [written(row[column]).partition(" ")[0] for column in columns]


@pytest.mark.parametrize("page", ["README.md", "docs/results.md"])
def test_the_small_sites_figures_are_the_sweeps(page):
    table = small_sites.summary(pd.read_csv(ROOT / "results/sweeps/small_sites.csv"))
    said = (ROOT / page).read_text()
    for _, row in table.iterrows():
        assert " | ".join(map(number, row[["accuracy", "AUC", "log loss", "all rows"]])) in said
    assert f" {table['origins'].iloc[0]} " in said


def test_the_figures_of_poor_shared_sets_and_bad_peers_are_the_sweeps():
    rows = pd.read_csv(ROOT / "results/sweeps/sites.csv")
    trials = ["cefi_auto", "no data", "no shared set", "bad labels", "bad units"]
    columns = ["origins", "own, Solo", "own", "worse", "all, Solo", "all", "all, adapted"]
    said = accuracies_under("Poor shared sets, and bad peers").values()
    found = sites.summary(rows).loc[trials, columns].to_numpy(float)
    assert found == pytest.approx(np.array(list(said), float), abs=5e-4)
    dropped = rows.query("trial == 'no data'")["dropped"] > 0
    assert f"{dropped.sum()} of {len(dropped)} dropped" in (ROOT / "docs/results.md").read_text()


def test_each_rerun_cells_largest_change_is_the_runs():
    columns = ["experiment", "partition", "devices", "seed", "method", "ablation", "rule"]
    old, new = (
        load([ROOT / "results" / name]).metrics.groupby(columns)["accuracy"].mean()
        for name in ("cpu", "reruns")
    )
    new = new.drop("other_seeds")
    largest = (new - old[new.index]).abs().groupby("experiment").max()
    record = (ROOT / "results/reruns/README.md").read_text()
    said = dict(re.findall(r"(?m)^\| `(\w+)` \|.*\| (0\.\d{4}) \|$", record))
    assert said == {name: f"{change:.4f}" for name, change in largest.items()}


def test_on_one_machine_only_the_sample_of_rows_parts_todays_cnns_from_the_earlier_ones():
    keys = ["experiment", "method", "rule", "origin"]
    earlier, today = (
        pd.read_csv(ROOT / f"results/reruns/{name}.csv", index_col=keys)["accuracy"]
        for name in ("earlier-code", "every-nth-row")
    )
    assert set(earlier.index.unique("experiment")) == {"fashion_mnist", "mnist_devices"}
    assert earlier.equals(today[earlier.index])
