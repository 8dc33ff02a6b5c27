import re
import sys
from pathlib import Path

import pytest
from support.runs import ROOT, command, jobs_of, suite

from cefi import CefiError
from cefi.bench.plan.plan import load_plan

TEXT = """\
suite: mine
experiments:
  one:
    dataset: digits
    partition:
      - mild
      - disjoint
    settings:
      co: {lr: 0.002}
"""


def plan_of(content):
    Path("suite.yaml").write_bytes(content.encode() if isinstance(content, str) else content)
    return load_plan({"suite_file": "suite.yaml"})


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("dataset:", "datset:", "line 4: experiments.one.datset.*Did you mean 'dataset'"),
        ("digits", "digit", "line 4.*Did you mean 'digits'"),
        ("- disjoint", "- disjiont", "line 7.*Did you mean 'disjoint'"),
        ("- disjoint", "- mild", "line 5.*listed twice"),
        ("{lr:", "{lrr:", "line 9.*Did you mean 'lr'"),
        ("co:", "coo:", "line 9.*Did you mean 'co'"),
        ("0.002", "-1", "line 9.*greater than 0"),
        ("digits\n", "digits\n    dataset: mnist\n", "line 5.*already given on line 4"),
        ("digits\n", "digits\n    devices: 11\n", "line 8.*cannot give 11 devices"),
        ("digits\n", "digits\n    methods: [cefi_pus]\n", "line 5.*Did you mean 'cefi_plus'"),
        ("digits\n", "digits\n    rules: [nowhere:rule]\n", "cannot find the module"),
        ("digits\n", "uci_har\n    encoders: unified\n", "line 5.*cannot take uci_har"),
        ("digits\n", "digits\n    methods: edge_ensemble\n", "needs frozen encoders"),
        ("one:", "one: [", "not valid YAML"),
    ],
)
def test_a_mistake_gets_its_place_and_its_remedy(old, new, message, workdir):
    with pytest.raises(CefiError, match=f"suite.yaml.*{message}"):
        plan_of(TEXT.replace(old, new))


@pytest.mark.parametrize(
    "saved",
    [
        TEXT.replace("0.002", "2e-3"),
        TEXT.replace("\n", "\r\n"),
        TEXT.encode("utf-8-sig"),
        TEXT.encode("utf-16"),
        f"# café\n{TEXT}".encode("cp1252"),
    ],
)
def test_a_suite_as_people_save_it_plans_the_same_jobs(saved, workdir):
    assert plan_of(saved).jobs.keys() == plan_of(TEXT).jobs.keys()


def stages_that_differ(before, after):
    old = load_plan(before).jobs
    return {job.stage for name, job in load_plan(after).jobs.items() if name not in old}


@pytest.mark.parametrize(
    ("settings", "stages"),
    [
        ({"co": {"temperature": 1}}, {"cooperate", "score"}),
        ({"ce": {"temperature": 1}}, {"align", "cooperate", "score"}),
        ({"split": {"shared_limit": 50}}, {"features", "align", "cooperate", "score"}),
        ({"fed_et": {"rounds": 1}}, set()),
    ],
)
def test_a_setting_changes_only_the_jobs_that_read_it(settings, stages):
    assert stages_that_differ(suite(), suite(settings)) == stages


def test_adding_cells_keeps_every_job():
    assert not stages_that_differ(suite(partition=["mild", "moderate"], seed=[1, 0]), suite())


def test_any_setting_is_an_axis():
    plan = load_plan(suite({"co": {"lr": [0.1, 0.2]}, "model": {"cnn_channels": [[1, 2, 3]]}}))
    assert [planned.cell.sweep for planned in plan.cells] == ["co.lr=0.1", "co.lr=0.2"]


def test_the_default_suite_leaks_into_no_other():
    assert {planned.cell.experiment for planned in load_plan(suite()).cells} == {"one"}
    assert load_plan({"data_dir": "elsewhere"}).suite.suite == "quick"


def test_the_paper_encodes_each_data_set_once_with_each_encoder():
    jobs = load_plan({"suite_file": ROOT / "config" / "paper.yaml"}).jobs.values()
    assert sum(job.stage == "encode" for job in jobs) == 2 * 5 + 3  # two of CIFAR, and IMDB


@pytest.mark.parametrize(
    "path",
    sorted({*(ROOT / "config").glob("*.yaml")} - {ROOT / "config/tuning.yaml"}),
    ids=lambda path: path.name,
)
def test_our_presets_run_beside_cefi_in_every_bundled_experiment(path):
    """But for privacy, and where `cpu.yaml` must spare time: Table IV, and all but the paper's."""
    for experiment in load_plan({"suite_file": path}).suite.experiments.values():
        is_spared = path.name in ("privacy.yaml", "cpu.yaml") or experiment.attacks
        is_papers = re.search(r"Figs?\.|Table", experiment.title)
        if (is_papers and "Table IV" not in experiment.title) or not is_spared:
            assert {"cefi", "cefi_strict", "cefi_plus"} <= set(experiment.methods)


def test_a_users_images_are_augmented():
    own = {"datasets": {"mine": {"loader": "cefi.data.digits:read_digits"}}}
    jobs = jobs_of(suite({"augment": {"flip": True}}, own, dataset="mine"), "local")
    assert jobs and all(job.settings["augment"]["flip"] for job in jobs)


@pytest.mark.parametrize(
    "top",
    [
        {"datasets": {"heart": {"loader": "mine:load"}}},
        {"encoders": {"text": {"library": "mine:build"}}},
        {"methods": {"analytic": "mine:Method"}},
    ],
)
def test_a_built_in_name_has_one_meaning(top):
    with pytest.raises(CefiError, match="is a built-in name"):
        load_plan(suite(top=top))


def test_the_snakefile_needs_only_packages_that_come_with_snakemake():
    """Under --use-conda it has no others."""
    rules = "".join(path.read_text() for path in (ROOT / "workflow/rules").iterdir())
    modules = ", ".join(re.findall(r"(?m)^from (cefi\S+)", rules))
    code = (
        "import sys, yaml; from pydantic import BaseModel, Field; Field(); before = [*sys.modules];"
        f"import {modules}; cefi.bench.plan.plan.load_plan({{}});"
        "tops = lambda names: {name.partition('.')[0] for name in names};"
        "print(*tops(sys.modules) - tops(before) - sys.stdlib_module_names)"
    )
    assert command([sys.executable, "-c", code]).split() == ["cefi"]


def test_planning_and_help_import_nothing_heavy():
    code = (
        "import sys, cefi.cli, cefi.bench.workflow.summary, cefi.bench.plan.plan;"
        "cefi.bench.plan.plan.load_plan({});"
        "print(*sys.modules)"
    )
    assert not {"torch", "numpy", "pandas"} & set(command([sys.executable, "-c", code]).split())
