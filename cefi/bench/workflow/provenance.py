"""What a job ran on: the commit, the libraries and the hardware. No host name and no path."""

import os
import platform
import subprocess
import sys
from pathlib import Path
from typing import Any

from cefi import __version__
from cefi.core.paths import PACKAGE

LIBRARIES = ("numpy", "torch", "torchvision", "timm", "open_clip", "transformers", "sklearn")


def describe(threads: int) -> dict[str, Any]:
    loaded = {name: sys.modules[name] for name in LIBRARIES if name in sys.modules}
    versions = {name: str(module.__version__) for name, module in loaded.items()}
    torch = loaded.get("torch")
    gpu = torch.cuda.get_device_name() if torch and torch.cuda.is_initialized() else None
    return {
        "commit": _commit(),
        "versions": {"cefi": __version__, "python": platform.python_version(), **versions},
        "hardware": {"cpu": _cpu(), "cores": os.cpu_count(), "threads": threads, "gpu": gpu},
    }


def _commit() -> str | None:
    if not (PACKAGE.parent / ".git").exists():
        return None
    git = ["git", "--no-optional-locks", "-C", str(PACKAGE.parent)]
    try:
        commit = subprocess.check_output([*git, "rev-parse", "HEAD"], stderr=subprocess.DEVNULL)
        edits = subprocess.check_output([*git, "status", "--porcelain", "cefi", "workflow"])
    except (OSError, subprocess.CalledProcessError):
        return None
    return commit.decode().strip() + ("+edits" if edits else "")


def _cpu() -> str:
    info = Path("/proc/cpuinfo")
    for line in info.read_text().splitlines() if info.exists() else []:
        if line.startswith("model name"):
            return line.partition(":")[2].strip()
    return platform.machine()
