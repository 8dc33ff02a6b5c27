"""A member needs none of the benchmark's packages."""

import re
import sys
import tomllib

from support.runs import ROOT, command

LOADED = """
import sys
from cefi import Federation, Member
from cefi.cli import main
from cefi.cli.network import network
print(*{name.partition(".")[0] for name in sys.modules}, *(n for n in sys.modules if "cefi" in n))
"""
BENCHMARKS = {"snakemake", "matplotlib", "seaborn", "timm", "open_clip", "transformers"}
BENCHMARKS |= {"torchvision", "huggingface_hub", "pooch", "yaml", "cefi.bench", "cefi.data"}


def test_the_library_loads_no_workflow_plotting_or_encoder():
    loaded = set(command([sys.executable, "-c", LOADED]).split())
    assert {"torch", "nats", "cefi.api"} <= loaded and not loaded & BENCHMARKS


def test_a_members_requirements_are_some_of_the_packages():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    listed = set(re.findall(r"(?m)^\w.*", (ROOT / "envs/member.txt").read_text()))
    assert listed and listed < {
        *project["dependencies"],
        *project["optional-dependencies"]["network"],
    }
