"""Runs a job in any Python that has the third-party packages, such as a conda environment.

Loads `cefi` from its own folder alone. Putting its parent on the path would, for an installed
wheel, shadow the environment's own packages.
"""

import sys
from importlib import import_module, util
from pathlib import Path

if __name__ == "__main__":
    spec = util.spec_from_file_location("cefi", Path(__file__).parents[2] / "__init__.py")
    assert spec and spec.loader
    sys.modules["cefi"] = util.module_from_spec(spec)
    spec.loader.exec_module(sys.modules["cefi"])
    _, folder, owner, *words = sys.argv
    sys.exit(import_module("cefi.bench.workflow.worker").run(folder, int(owner), words))
