"""A hub and three organisations, each a process of its own, on loopback: `make demo-network`."""

import signal
import socket
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

NAMES = ["linear", "forest", "neural"]
NETWORK = [sys.executable, "-m", "cefi", "network"]
ORGANISATION = [sys.executable, str(Path(__file__).with_name("organisation.py"))]


@contextmanager
def running(words: list[str], **streams: Any) -> Iterator["subprocess.Popen[str]"]:
    with subprocess.Popen(words, text=True, **streams) as process:
        try:
            yield process
        finally:
            process.terminate()


def relay(member: "subprocess.Popen[str]", order: str | None = None) -> None:
    assert member.stdin and member.stdout
    if order:
        print(order, file=member.stdin, flush=True)
    if not (answer := member.stdout.readline()):
        sys.exit("A member has stopped.")
    print(answer, end="", flush=True)


def main() -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        setup = [*NETWORK, "setup", folder, *NAMES, "--hub", address]
        if subprocess.run(setup, stdout=subprocess.DEVNULL).returncode:
            sys.exit(1)
        hub = stack.enter_context(running([*NETWORK, "hub", folder], stderr=subprocess.PIPE))
        assert hub.stderr
        said = ""
        while "Server is ready" not in said:
            if not (line := hub.stderr.readline()):
                sys.exit(said)
            said += line
        print(f"The hub listens on {address}.", flush=True)

        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        members = [
            stack.enter_context(running([*ORGANISATION, f"{folder}/{name}"], **pipes))
            for name in NAMES
        ]
        for member in members:
            relay(member)
        relay(members[0], "fit")
        subprocess.run([*NETWORK, "status", f"{folder}/{NAMES[0]}"], check=True)
        subprocess.run([*NETWORK, "fits", f"{folder}/{NAMES[1]}"], check=True)
        print("\nAccuracy on held-out digits of all ten classes:")
        for member in members:
            relay(member, "ask")


if __name__ == "__main__":
    main()
