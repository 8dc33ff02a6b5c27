"""A method is one folder, and one line of the list."""

import re
import shutil
import sys

import pytest
from support.runs import ROOT, command

from cefi.cli import main
from cefi.methods.catalogue import SPECS

SPEC = """
from cefi.core.method_spec import Spec
from cefi.core.settings import Options

class WarmSettings(Options):
    "Solo, with a temperature."

    heat: float = 2
    "What the logits are divided by."

SPEC = Spec(
    code="cefi.methods.warm.method:Warm", label="Warm solo", colour="#123456", family="ours",
    options={"warm": WarmSettings}, reads=("warm",), sends_queries=False, sends="greetings",
)
"""
METHOD = """
from cefi.methods.warm.spec import SPEC, WarmSettings
from cefi.protocol.method import Method

class Warm(Method):
    Options, spec = WarmSettings, SPEC

    def fit(self, peers): ...

    def query(self, inputs, peers):
        return self.node.spread(self.node.me.logits(inputs)) / self.options.heat
"""
USE = """
import sys
from pathlib import Path
sys.path += [sys.argv[1]]
from released import pinned
from support.runs import run_here, suite
from cefi import Federation
from cefi.cli import main

main(["list", "warm"])
metrics = run_here(suite({"warm": {"heat": 3}}, methods=["solo", "warm"]))
assert metrics["marks"].str.contains("warm.heat=3").tolist() == [False] * 3 + [True] * 3
main(["report", "results/test", "--out", "report"])
fitted = [pinned.fitted("warm", {"warm": {"heat": heat}}) for heat in (1, 4)]
cold, hot = (federation.predict(pinned.QUERIES).scores for federation in fitted)
assert abs(cold - 4 * hot).max() < 1e-4
fitted[1].devices[0].save("layers")
stored = Path("layers").read_bytes()
assert b"heat" in stored and b"cefi.methods" not in stored and b"gcca" not in stored
"""


def test_a_new_folder_and_its_line_make_a_method_known_everywhere(workdir):
    methods = shutil.copytree(ROOT / "cefi", workdir / "cefi") / "methods"
    (workdir / "config").symlink_to(ROOT / "config")
    (methods / "warm").mkdir()
    for name, text in {"__init__": "", "spec": SPEC, "method": METHOD}.items():
        (methods / f"warm/{name}.py").write_text(text)
    listed = methods / "__init__.py"
    listed.write_text(listed.read_text().replace('"solo",', '"solo", "warm",'))
    printed = command([sys.executable, "-c", USE, ROOT / "tests"])
    assert "warm.heat = 2.0. What the logits are divided by." in printed and "Warm solo" in printed


def test_the_library_and_the_planner_ask_the_spec_and_never_the_class():
    classes = {spec.code.partition(":")[2] for spec in SPECS.values() if spec.code}
    tested = re.compile(rf"is(instance|subclass)\(.*\b({'|'.join([*classes, 'Ensemble'])})\b")
    assert tested.search("isinstance(method, PerDevice)")
    assert not [path for path in (ROOT / "cefi").rglob("*.py") if tested.search(path.read_text())]


@pytest.mark.parametrize("method", SPECS)
def test_each_describes_itself(method, capsys):
    spec = SPECS[method]
    assert (
        spec.summary and spec.sends and spec.reveals and re.fullmatch("#[0-9a-f]{6}", spec.colour)
    )
    assert main(["list", method]) == 0
    shown = set(re.findall(r"(?m)^(\w+)\.\w+ = ", capsys.readouterr().out))
    assert shown == set(spec.reads)
