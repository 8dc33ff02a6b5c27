import subprocess
import sys
from pathlib import Path

import pytest
from sklearn.datasets import load_wine
from support.runs import CEFI, accuracy, command

from cefi.bench.plan.plan import load_plan
from cefi.bench.results.reader import read_table
from cefi.cli import main
from cefi.methods.catalogue import SUITES_DEFAULTS


def test_help_imports_no_library():
    imported = command([sys.executable, "-X", "importtime", "-m", "cefi", "--help"])
    assert "usage: cefi" in imported
    assert not any(name in imported for name in ("numpy", "torch", "pydantic", "snakemake"))


def test_list_shows_every_kind_of_name(capsys):
    assert main(["list"]) == 0
    words = capsys.readouterr().out.split()
    assert {"uci_har", "vit_clip", "disjoint", "cefi_plus", "min_energy"} <= set(words)


@pytest.mark.parametrize("unbuffered", ["", "1"])
def test_a_reader_that_stops_early_causes_no_complaint(unbuffered, monkeypatch):
    monkeypatch.setenv("PYTHONUNBUFFERED", unbuffered)
    with subprocess.Popen([*CEFI, "list"], stdout=subprocess.PIPE, stderr=subprocess.PIPE) as run:
        run.stdout.close()
        assert run.stderr.read() == b""


def test_init_writes_a_valid_suite_and_overwrites_none(workdir, capsys):
    assert main(["init", "my folder"]) == 0
    assert load_plan({"suite_file": "my folder/suite.yaml"}).cells
    Path("my folder/suite.yaml").write_text("edited")
    assert main(["init", "my folder"]) == 1
    assert Path("my folder/suite.yaml").read_text() == "edited"
    assert "exists already" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["run", "--data", "gone.csv"], "'gone.csv' does not exist"),
        (["run", "gone.yaml"], "gone.yaml does not exist"),
        (["run", "--label", "y"], "--label goes with --data"),
        (["run", "--data", ".", "--partition", "mid"], "--partition: unknown partition 'mid'. Did"),
        (["run", "--data", ".", "--devices", "1"], "--devices"),
        (["report", ".", "--out", "out"], "no suite's results folder"),
    ],
)
def test_a_mistake_is_named(words, cause, workdir, capsys):
    assert main(words) == 1
    assert cause in capsys.readouterr().err


def test_own_data_with_awkward_names_runs_every_method(workdir):
    names = ["<script>alert(1)</script>", "=1+1", r"$\bad{50%_&}$"]
    label, file = "it's {a} $(touch hacked)", "my {wine}'s $(touch hacked).csv"
    table = load_wine(as_frame=True).frame
    table[label] = table.pop("target").map(names.__getitem__)
    table.to_csv(file, sep=";", decimal=",", encoding="utf-8-sig")

    flags = ["--label", label, "--partition", "disjoint", "--out", "my results", "--quiet", "rules"]
    printed = command([*CEFI, "run", "--data", file, *flags])
    (results,) = Path("my results/results").glob("*/metrics.csv")
    metrics = read_table(results.parent, "metrics")
    assert tuple(metrics["method"].unique()) == ("solo", "cefi_auto", *SUITES_DEFAULTS[1:])
    assert accuracy(metrics, "cefi_plus") > accuracy(metrics, "solo") + 0.4
    assert "looks like an id" in printed and not list(workdir.rglob("hacked"))
    page = Path(printed.split("Report: ")[1].splitlines()[0]).read_text()
    assert page.count("<script") == 1 and "<script>alert" not in page  # only the page's own
    assert ",'=1+1," in results.with_name("per_class.csv").read_text()
    assert set(read_table(results.parent, "per_class")["class"]) == set(names)
