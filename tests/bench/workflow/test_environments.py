"""The conda environments have what their jobs need, at the versions that the project asks for."""

import re
import sys
import tomllib
from importlib.metadata import packages_distributions

import pytest
import yaml
from packaging.requirements import Requirement
from support.runs import ROOT, command

from cefi.bench.plan.plan import load_plan

CONDA_NAMES = {
    "pytorch": "torch",
    "matplotlib-base": "matplotlib",
    "seaborn-base": "seaborn",
    "open-clip-torch": "open_clip_torch",
}
BROUGHT_ALONG = {"train": "jinja2", "report": "threadpoolctl"}  # by torch, and by scikit-learn
HIDING = """
import sys
class Hiding:
    def find_spec(name, *_):
        if name in {}:
            raise ModuleNotFoundError(name)
sys.meta_path.insert(0, Hiding)
"""


def pins(name):
    environment = yaml.safe_load((ROOT / "envs" / f"{name}.yaml").read_text())
    assert environment["channels"] == ["conda-forge"]
    pinned = (line.split("=")[:2] for line in environment["dependencies"])
    return {CONDA_NAMES.get(package, package): version for package, version in pinned}


def test_the_environments_and_constraints_are_in_step_with_pyproject():
    declared = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    train, report = pins("train"), pins("report")
    assert pins("train-cuda") == train and "torch" not in report
    assert all(train[name] == report[name] for name in train.keys() & report.keys())
    tested = dict(re.findall(r"(?m)^(.+)==(.+)$", (ROOT / "constraints.txt").read_text().lower()))
    conda = train | report
    for requirement in map(Requirement, declared):
        assert tested[requirement.name] in requirement.specifier
        if not requirement.name.startswith("snakemake"):
            assert conda.pop(requirement.name) in requirement.specifier
    assert list(conda) == ["python"]


@pytest.mark.parametrize(
    ("name", "other_modules"),
    [("train", []), ("report", ["cefi.bench.results.collect", "cefi.bench.report.build"])],
)
def test_an_environments_jobs_load_with_its_packages_alone(name, other_modules):
    rules = (ROOT / "workflow/rules/jobs.smk").read_text()
    steps = re.findall(rf'"(\w+)", "\w+", {name.upper()}_ENV', rules)
    named = (path for job in load_plan({}).jobs.values() if job.stage in steps for path in job.code)
    modules = {f"cefi.bench.stages.{step}" for step in steps} | {p.partition(":")[0] for p in named}
    assert modules
    modules |= {"cefi.bench.workflow.runner", *other_modules}

    lacking = {*pins("train"), *pins("report"), "snakemake"} - {*pins(name), BROUGHT_ALONG[name]}
    hidden = [top for top, own in packages_distributions().items() if lacking & set(own)]
    command([sys.executable, "-c", f"{HIDING.format(hidden)}import {', '.join(modules)}"])
