"""Whole runs through Snakemake, as a user starts them."""

import random
import re
import shutil
import subprocess
import time
from pathlib import Path

import psutil
from support.releases import lay_out, mnist_files
from support.runs import CEFI, ROOT, command, run_here, snakemake, suite, write_suite


def planned(*flags, root=ROOT):
    """The rules that a run would start."""
    return set(re.findall(r"(?m)^(\w+) +\d+$", snakemake("--dry-run", *flags, root=root))) - {
        "total",
        "all",
    }


def test_the_quick_suite_makes_one_of_everything_and_then_nothing(workdir):
    printed = snakemake("--config", "device=cpu")
    assert "cefi_plus" in printed and "reports/quick/index.html" in printed
    figures = {path.stem.partition("-")[2] for path in Path("reports/quick/figures").glob("*.pdf")}
    assert figures == {
        *("accuracy", "labels", "against-solo", "ablations", "tsne-1", "reconstruction-1"),
        *("bytes", "rounds", "shared-size"),
    }
    assert "Nothing to be done" in snakemake("--config", "device=cpu")
    snakemake("--config", "device=cpu", "--report", "snakemake.html")
    assert "frozen-tsne-1" in Path("snakemake.html").read_text()

    shutil.rmtree("results/cache")
    command([*CEFI, "report", "results/quick", "--out", "again"])
    assert Path("again/index.html").read_text() == Path("reports/quick/index.html").read_text()


def test_a_dry_run_of_the_paper_needs_no_data(workdir):
    rules = planned("--configfile", str(ROOT / "config/paper.yaml"), "--quiet", "rules")
    assert {"encode", "local_models", "align", "cooperate", "federate", "analyse"} <= rules


def test_an_edit_reruns_what_depends_on_it_and_no_more(workdir):
    root = workdir / "clone"
    for name in ("cefi", "workflow", "config", "envs"):
        shutil.copytree(ROOT / name, root / name)
    shutil.copy(ROOT / "Snakefile", root)
    lay_out(Path("data/MNIST"), mnist_files())
    flags = ["--configfile", write_suite(suite(dataset="mnist", methods="cefi"))]
    snakemake(*flags, root=root)
    assert planned(*flags, root=root) == set()

    expected = set()
    for file, text, rules in [
        (root / "cefi/methods/losses.py", "# A comment.", set()),
        (root / "cefi/bench/report/experiment_plots.py", "EDITED = 1", {"report"}),
        (root / "cefi/methods/per_device.py", "EDITED = 1", {"cooperate", "score", "collect"}),
        (root / "cefi/methods/contrastive.py", "EDITED = 1", {"align"}),
        (
            Path("data/MNIST/t10k-labels-idx1-ubyte.gz"),
            "",
            {"fetch", "dataset", "split", "partition", "local_models", "features"},
        ),
    ]:
        with file.open("a") as stream:
            stream.write(f"{text}\n")
        expected |= rules
        assert planned(*flags, root=root) == expected


def test_keep_going_names_each_failure_and_reports_on_the_rest(workdir):
    config = suite(methods="solo")
    usual = config["experiments"]["one"]
    config["experiments"] |= {
        "diverges": {**usual, "partition": "mild", "settings": {"local": {"lr": 1e30}}},
        "text": {"dataset": "imdb", "partition": "balanced", "methods": "solo"},
    }
    printed = snakemake("--configfile", write_suite(config), "--keep-going", succeeds=False)
    assert re.search(r"Error in digits-mlp-mild-k3-s0-\w+: the loss of device 0.* NaN", printed)
    assert "needs a Kaggle login" in printed
    assert re.findall(r"(?m)^(diverges|text) ", printed) == ["diverges", "text"]
    assert "Missing results" in Path("reports/test/index.html").read_text()

    snakemake("--configfile", write_suite(suite(methods="solo")))
    assert "Missing results" not in Path("reports/test/index.html").read_text()


def kill_tree(process):
    family = [process, *process.children(recursive=True)]
    for member in family:
        try:  # noqa: SIM105
            member.kill()
        except psutil.NoSuchProcess:
            pass
    psutil.wait_procs(family[1:], timeout=5)


def test_after_kills_the_same_command_finishes_with_the_same_metrics(workdir):
    config = suite({"local": {"epochs": 60, "patience": 60}}, methods=["solo", "cefi"])
    run = [*CEFI, "run", write_suite(config), "--out", "killed"]
    rng = random.Random(0)
    for sign, whole_run in [
        ("local/*/unfinished/*/*.npz", True),
        ("features/*", False),
        ("align/*", True),
    ]:
        process = psutil.Popen(run, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        while not any(Path("killed/results/cache").glob(sign)):
            assert process.poll() is None
            time.sleep(0.02)
        time.sleep(rng.uniform(0, 0.5))
        kill_tree(process if whole_run else process.children()[-1])
        assert process.wait() != 0
    command(run)
    run_here(config)
    assert (
        Path("killed/results/test/metrics.csv").read_text()
        == Path("results/test/metrics.csv").read_text()
    )
