"""Whole runs through Snakemake, as a user starts them."""

import os
import re
import shutil
import subprocess
import time
from pathlib import Path

import psutil
from support.releases import lay_out, mnist_files
from support.runs import CEFI, ROOT, command, run_here, snakemake, suite, write_suite

from cefi.bench.workflow.run_lock import RUN_LOCK
from cefi.core.locks import take
from cefi.models import checkpoints

STUB_CONDA = """#!/bin/sh
case $1 in
    info) echo '{"conda_prefix": "/", "platform": "linux-64"}' ;;
    config) echo '{"get": {"channel_priority": "strict"}}' ;;
    *) echo conda 25.1.0 ;;
esac
"""


def results():
    files = [*Path("results").rglob("*.*"), *Path("reports").rglob("*.*")]
    return {path: path.read_bytes() for path in files}


def planned(*flags, root=ROOT):
    """The rules that a run would start."""
    return set(re.findall(r"(?m)^(\w+) +\d+$", snakemake("--dry-run", *flags, root=root))) - {
        "total",
        "all",
    }


def test_the_quick_suite_makes_one_of_everything_and_then_nothing(workdir):
    printed = snakemake("--config", "device=cpu")
    assert "cefi_plus" in printed and "reports/quick/index.html" in printed
    figures = {path.stem.split("-", 1)[-1] for path in Path("reports/quick/figures").glob("*.pdf")}
    assert figures == {
        *("accuracy", "labels", "against-solo", "ablations", "tsne-1", "reconstruction-1"),
        *("bytes", "rounds", "shared-size", "defence-leakage", "defence-bytes", "extraction"),
        *("rebuilt-1", "own-against-all", "gains"),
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
    for name in ("cefi", "workflow", "config", "envs", "profiles"):
        shutil.copytree(ROOT / name, root / name)
    shutil.copy(ROOT / "Snakefile", root)
    lay_out(Path("data/MNIST"), mnist_files())
    flags = ["--configfile", write_suite(suite(dataset="mnist", methods="cefi"))]
    snakemake(*flags, root=root)
    # From here on, neither Snakemake's notes nor the records' dates say anything true.
    Path(".snakemake").rename("notes")
    records = sorted(Path("results/cache").rglob("record.json"), key=lambda p: p.stat().st_mtime)
    for age, record in enumerate(records):
        os.utime(record, (1e9 - age, 1e9 - age))
    before = results()

    expected = set()
    for file, text, rules in [
        (root / "cefi/methods/cefi/losses.py", "# A comment.", set()),
        (root / "cefi/bench/report/views/experiment_plots.py", "EDITED = 1", {"report"}),
        (root / "cefi/methods/cefi/method.py", "EDITED = 1", {"cooperate", "score", "collect"}),
        (root / "cefi/methods/cefi/contrastive.py", "EDITED = 1", {"align"}),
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
        if rules == {"align"}:
            assert planned(*flags, "--rerun-triggers", "mtime", root=root) == {"report"}
    # With its notes, Snakemake ignores an input whose content is as it was.
    shutil.rmtree(".snakemake")
    Path("notes").rename(".snakemake")
    assert planned(*flags, root=root) == expected
    assert results() == before


def test_moving_between_the_conda_environments_reruns_nothing(workdir, monkeypatch):
    conda = workdir / "conda"
    conda.write_text(STUB_CONDA)
    conda.chmod(0o755)
    monkeypatch.setenv("PATH", str(workdir), prepend=os.pathsep)
    config = suite(methods="solo")
    run_here(config)
    flags = ["collect", "--use-conda", "--configfile", write_suite(config), "--config"]
    snakemake(*flags, "device=cpu", "--touch", "--forceall")  # notes each job's environment
    assert "Nothing to be done" in snakemake("--dry-run", *flags, "device=cuda")


def test_a_run_beside_another_is_refused_and_a_dry_run_is_not(workdir):
    RUN_LOCK.parent.mkdir()
    flags = ["--configfile", write_suite(suite(methods="solo"))]
    with take(RUN_LOCK, wait=False):
        assert "another run is working" in snakemake(*flags, "--no-hooks", succeeds=False)
        assert "another run is working" in command([*CEFI, "run", *flags], succeeds=False)
        assert "fetch" in planned(*flags)
    assert not Path("results/cache").exists()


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


# It saves a checkpoint each epoch, counts its training steps, and hangs once in the hundredth.
# It also hangs once in each of two later stages.
SLOW_HEAD = """
import inspect
import time
from pathlib import Path

from cefi.models import checkpoints, heads

checkpoints.INTERVAL = 0

def count(module, inputs):
    if module.training:
        with open("steps", "a") as steps:
            steps.write(".")
        if Path("steps").stat().st_size == 100 and Path.cwd().name == "killed":
            Path("results/cache/hanging").touch()
            time.sleep(60)

def head(own, settings):
    for stage in ("features", "cooperate"):
        sign, stages = Path(f"results/cache/hanging_{stage}"), [f.filename for f in inspect.stack()]
        if Path.cwd().name == "killed" and f"/{stage}.py" in str(stages) and not sign.exists():
            sign.touch()
            time.sleep(60)
    module = heads.mlp(own, settings)
    module.register_forward_pre_hook(count)
    return module
"""


def test_after_kills_the_same_command_resumes_to_the_same_metrics(workdir, monkeypatch):
    Path("slow_head.py").write_text(SLOW_HEAD)
    monkeypatch.syspath_prepend(workdir)
    monkeypatch.setattr(checkpoints, "INTERVAL", 0)  # so that the plugin's change is undone
    settings = {"local": {"epochs": 20, "patience": 20}}
    config = suite(settings, encoders="slow_head:head", methods="cefi")
    run = [*CEFI, "run", write_suite(config), "--out", "killed", "results/test/metrics.csv"]
    for sign, whole_run in [("", True), ("_features", False), ("_cooperate", True)]:
        process = psutil.Popen(run, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        while not Path(f"killed/results/cache/hanging{sign}").exists():
            assert process.poll() is None
            time.sleep(0.02)
        assert take("killed" / RUN_LOCK, wait=False) is None
        for victim in [process] if whole_run else process.children():
            kill_tree(victim)
        assert process.wait() != 0
    command(run)
    run_here(config)
    assert (
        Path("killed/results/test/metrics.csv").read_text()
        == Path("results/test/metrics.csv").read_text()
    )
    repeated = Path("killed/steps").stat().st_size - Path("steps").stat().st_size
    assert 0 < repeated <= 5  # the steps of one epoch
