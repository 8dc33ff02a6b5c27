"""The hub, which is a NATS server: its configuration, and starting and reloading it."""

import os
import shutil
import signal
import subprocess
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from cefi.core.errors import CefiError
from cefi.core.storage import read_json, write_json
from cefi.network.roster import CERTIFICATE, KEY, subject

HUB, CONFIG, TRUSTED, PID = "hub", "nats.conf", "trusted.pem", "nats.pid"


def write_config(hub: Path, users: Mapping[str, str], port: int) -> None:
    """Writes the hub's configuration as JSON, with paths that start from the hub's folder."""

    def permissions(member: str) -> dict[str, Any]:
        sends = [subject(kind, "*", member) for kind in ("ask", "reply")]
        hears = [subject(kind, member, "*") for kind in ("ask", "reply", "absent")]
        return {"publish": {"allow": sends}, "subscribe": {"allow": hears}}

    files = {"cert_file": CERTIFICATE, "key_file": KEY, "ca_file": TRUSTED}
    listed = [{"user": user, "permissions": permissions(name)} for name, user in users.items()]
    config = {
        "host": "127.0.0.1",  # NATS itself would listen everywhere
        "port": port,
        "pid_file": PID,
        "tls": {**files, "verify_and_map": True, "timeout": 10},
        "authorization": {"users": listed, "timeout": 10},
    }
    write_json(hub / CONFIG, config)


def listed_users(hub: Path) -> dict[str, str]:
    """By member: the name in its certificate, by which the hub knows it."""
    users = read_json(hub / CONFIG)["authorization"]["users"] if (hub / CONFIG).exists() else []
    return {u["permissions"]["publish"]["allow"][0].split(".")[-1]: u["user"] for u in users}


def command(folder: Path, host: str | None = None) -> tuple[list[str], Path]:
    """What starts the hub, and where. `folder` is the hub's own, or the one above that."""
    hub = folder / HUB if (folder / HUB).is_dir() else folder
    if not (hub / CONFIG).is_file():
        raise CefiError(f"{folder} holds no hub; `cefi network setup` makes one")
    # Debian installs it where a user's PATH may not lead.
    search = os.pathsep.join([os.environ.get("PATH", ""), "/usr/sbin"])
    if not (server := shutil.which("nats-server", path=search)):
        raise CefiError(
            "the hub needs nats-server. Install it with `apt-get install nats-server`, "
            "`conda install -c conda-forge nats-server` or `brew install nats-server`."
        )
    return [server, "--config", CONFIG, *(["--addr", host] if host else [])], hub


def reload(folder: Path) -> bool:
    """Tells a running hub of a change. The number of one that was killed may be another's now."""
    with suppress(OSError, ValueError):
        pid = int((folder / HUB / PID).read_text())
        if b"nats-server" in subprocess.run(["ps", "-p", str(pid)], capture_output=True).stdout:
            os.kill(pid, signal.SIGHUP)
            return True
    return False
