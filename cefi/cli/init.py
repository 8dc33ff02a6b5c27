"""`cefi init`: a commented suite to start from."""

import shlex
from pathlib import Path

from cefi.core.errors import CefiError
from cefi.core.paths import bundled
from cefi.core.storage import write_text


def init(folder: Path) -> str:
    target = folder / "suite.yaml"
    if target.exists():
        raise CefiError(f"{target} exists already, and is left as it is")
    write_text(target, bundled("config/template.yaml").read_text("utf-8"))
    return f"Wrote {target}. Edit it, then: cd {shlex.quote(str(folder))} && cefi run suite.yaml"
