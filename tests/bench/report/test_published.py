"""The results in the repository, and what is made of them."""

import html
import io
import json
import re
import shutil
import subprocess
from collections import Counter
from urllib.parse import unquote

import pandas as pd
import pytest
from support.needs import missing
from support.runs import ROOT, command

from benchmarks import small_sites
from cefi.bench.plan.plan import load_plan
from cefi.bench.plan.suite import Experiment
from cefi.bench.report.build import build_site
from cefi.bench.report.choices import Choices
from cefi.bench.report.method_names import MethodNames
from cefi.bench.report.paper import published
from cefi.bench.report.render.figure import Plot
from cefi.bench.report.render.printed import written
from cefi.bench.report.statistics import gains, select
from cefi.bench.report.views.summary import headline
from cefi.bench.report.wording import number
from cefi.bench.results.reader import CELL, groups, load
from cefi.core.registry import PAPER_RULES

SUITES = ("comparison", "gpu", "cpu", "privacy")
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
    for experiment in run["only"]:
        ran, planned = Experiment(**run["experiments"][experiment]), suite.experiments[experiment]
        assert ran.seed == planned.seed[: len(ran.seed)]
        assert sorted(ran.methods) == sorted(planned.methods)  # a merge may order them otherwise
        assert ran == planned.model_copy(update={"seed": ran.seed, "methods": ran.methods})


def test_the_cells_that_trained_in_bf16_are_marked_and_no_others():
    results = load([ROOT / "results/gpu"])
    for row in [*results.metrics.to_dict("records"), *results.analyses]:
        assert ("local.precision=bf16" in row["marks"]) == (row["encoders"] == "scratch")


def test_how_many_entries_of_table_2b_we_come_close_to():
    rows = load([ROOT / "results/gpu"]).metrics.query(
        "experiment in ['cifar10', 'cifar100'] and method == 'cefi' and ablation == ''"
    )
    columns = ["dataset", "shared_set", "encoders", "partition", "devices", "rule"]
    gaps = []
    for key, origins in groups(rows, columns):
        if paper := published.lookup(key, key["rule"]):
            assert paper.table == "II(b)"
            gaps.append(abs(origins["accuracy"].mean() - paper.value))
    assert [sum(gap <= limit for gap in gaps) for limit in (0.01, 0.03, 1)] == [27, 36, 42]
    assert "within 0.03 in 36, and within 0.01 in 27" in (ROOT / "docs/results.md").read_text()


def test_the_figures_of_table_2a_are_the_runs():
    rows = load([ROOT / "results/cpu"]).metrics.query("experiment.str.endswith('_unified')")
    record, close = (ROOT / "results/cpu/README.md").read_text(), Counter()
    for key, cell in groups(rows, CELL):
        for rule in PAPER_RULES:
            if paper := published.lookup(key, rule):
                gap = select(cell, "cefi", rule)["accuracy"].mean() - paper.value
                close[key["dataset"]] += abs(gap) <= 0.03
        voted = [select(cell, method, "soft_vote") for method in ("cefi", "input_sharing")]
        ours = [select(cell, method) for method in ("cefi_strict", "cefi_plus", "cefi_auto")]
        assert " | ".join(number(part["accuracy"].mean()) for part in voted + ours) in record
    manual = (ROOT / "docs/results.md").read_text()
    assert "in {cifar10} of CIFAR-10's 24 and {cifar100} of".format_map(close) in manual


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


def test_the_side_by_side_table_is_the_reports():
    on_cpu, on_gpu = headline_of("cpu"), headline_of("gpu")
    columns = ["Solo", "Paper", "CE-FI best", "cefi_strict", "cefi_plus", "Centralised"]
    section = (ROOT / "docs/results.md").read_text().split("\n## ")[1]
    lines = re.findall(r"(?m)^\| (.* 0\.\d{3}) \|$", section)
    assert lines
    for cell, *numbers in ([text.strip() for text in line.split("|")] for line in lines):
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
