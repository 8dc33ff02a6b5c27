"""No run destroys results, or a user's own files."""

from pathlib import Path

import pytest
from support.runs import run_here, snakemake, suite, write_suite

from cefi import CefiError
from cefi.bench.plan.freshness import Freshness
from cefi.bench.plan.plan import load_plan
from cefi.bench.report.build import build_report
from cefi.bench.results.collect import collect
from cefi.bench.results.reader import read_table
from cefi.bench.workflow.commands import Commands

OUT = Path("results/test")


def two(**top):
    config = suite(top=top, methods="solo")
    config["experiments"]["two"] = {**config["experiments"]["one"], "partition": "mild"}
    return config


def test_experiments_add_up_and_seeds_that_are_left_out_are_set_aside(workdir):
    run_here(two(only=["one"]))
    assert list(run_here(two(only=["two"]))["experiment"].unique()) == ["one", "two"]
    assert len(list(OUT.glob("predictions/*"))) == 2 and not (OUT / "earlier").exists()
    run_here(suite(methods="solo", seed=1))
    (aside,) = (OUT / "earlier").iterdir()
    assert len(read_table(aside, "metrics")) == 6 and len(list(aside.glob("predictions/*"))) == 2


def test_results_are_due_again_for_an_experiment_that_shares_no_job_with_the_last(workdir):
    run_here(suite(methods="solo"))
    commands = Commands(load_plan(suite(methods="solo", dataset="turned_digits")))
    assert str(OUT / "metrics.csv") in commands.outdated(Freshness(None))


def test_a_run_without_results_or_with_a_damaged_entry_changes_nothing(workdir):
    run_here(suite(methods="solo"))
    before = {path: path.read_bytes() for path in OUT.rglob("*.*")}
    with pytest.raises(CefiError, match="no job has finished"):
        collect(load_plan(suite(methods="solo", seed=5)), OUT)
    next(Path("results/cache/score").glob("*/predictions.npz")).write_bytes(b"damaged")
    (OUT / "timings.csv").write_bytes(before[OUT / "timings.csv"] + b"\n")  # so that it is due
    before[OUT / "timings.csv"] += b"\n"
    assert "damaged" in snakemake(
        "--configfile", write_suite(suite(methods="solo")), succeeds=False
    )
    assert {path: path.read_bytes() for path in OUT.rglob("*.*")} == before


def test_a_users_file_of_one_of_our_names_is_set_aside_and_named(workdir, capsys):
    OUT.mkdir(parents=True)
    own = {"config.json": '{"mine": 1}', "traffic.csv": "road,cars\nA1,3\n", "analyses.json": "1"}
    for name, text in own.items():
        (OUT / name).write_text(text)
    run_here(config := suite(methods="solo"))
    (aside,) = (OUT / "earlier").iterdir()
    assert {path.name: path.read_text() for path in aside.iterdir()} == own
    said = capsys.readouterr().err
    assert all(name in said for name in [*own, str(aside)])

    collect(load_plan(config), OUT)
    assert len(list((OUT / "earlier").iterdir())) == 1 and not capsys.readouterr().err
    (OUT / "timings.csv").write_text("my notes")
    collect(load_plan(config), OUT)
    assert (max((OUT / "earlier").iterdir()) / "timings.csv").read_text() == "my notes"


def test_a_users_own_files_stay(workdir):
    run_here(suite(methods="solo"))
    own = [OUT / "predictions/mine.npz", Path("reports/test/figures/mine.png")]
    for path in own:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("mine")
    run_here(config := suite(methods="solo", seed=1))
    snakemake("--configfile", write_suite(config))
    assert [path.read_text() for path in own] == ["mine", "mine"]
    Path("index.html").write_text("mine")
    with pytest.raises(CefiError, match="is no report of cefi's"):
        build_report([OUT], Path())
