"""A warm worker, so that a run imports torch once and not in every job.

A run's first job starts it. Each job's process then only hands over its command line, and waits.
The worker forks for every job, so that jobs share no state, and one's failure is no other's.
"""

import fcntl
import hashlib
import json
import os
import signal
import socket
import sys
import threading
from collections.abc import Sequence
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import NoReturn

RUNNER = "cefi.bench.workflow.runner"


def run(folder: str, owner: int, words: Sequence[str]) -> int:
    """`folder` is private to the run, and `owner` is its process. Gives the exit status."""
    if sys.platform != "linux" or not Path(folder).is_dir():  # elsewhere, a fork is not safe
        return int(import_module(RUNNER).main(words))
    # Libraries read the number of threads once, as they load.
    threads = words[words.index("--threads") + 1] if "--threads" in words else "1"
    name = hashlib.sha256(f"{sys.executable} {threads}".encode()).hexdigest()[:16]
    with _connection(Path(folder, name), owner) as worker:
        job = {"words": list(words), "folder": str(Path.cwd()), "environment": dict(os.environ)}
        socket.send_fds(worker, [b"."], [0, 1, 2])
        worker.sendall(json.dumps(job).encode() + b"\n")
        if status := worker.recv(1):
            return status[0]
    print("The job's process was killed, perhaps for want of memory.", file=sys.stderr)
    return 1


def _connection(path: Path, owner: int) -> socket.socket:
    folder, worker = os.open(path.parent, os.O_RDONLY), socket.socket(socket.AF_UNIX)
    address = f"/proc/self/fd/{folder}/{path.name}"  # a socket's path may have only 108 bytes
    fcntl.flock(folder, fcntl.LOCK_EX)
    if worker.connect_ex(address):
        path.unlink(missing_ok=True)
        with socket.create_server(address, family=socket.AF_UNIX) as listener:
            if not os.fork():
                worker.close()
                _serve(listener, owner)
        worker.connect(address)
    fcntl.flock(folder, fcntl.LOCK_UN)
    return worker


def _serve(listener: socket.socket, owner: int) -> NoReturn:
    try:
        for stream in range(3):
            os.dup2(os.open(os.devnull, os.O_RDWR), stream)
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # nobody waits for the forks
        listener.settimeout(0.5)
        while True:
            os.kill(owner, 0)  # which raises once the run has ended
            with suppress(TimeoutError):
                _start(listener.accept()[0], listener)
    finally:
        os._exit(0)


def _start(client: socket.socket, listener: socket.socket) -> None:
    with client, suppress(OSError, ValueError):  # its process may have been killed meanwhile
        streams = socket.recv_fds(client, 1, 3)[1]
        job = json.loads(client.makefile("rb").readline())
        with suppress(Exception):  # the job meets the same error, and reports it
            import_module(RUNNER).preload(job["words"])
        if not os.fork():
            listener.close()
            _work(client, streams, job["words"], job["folder"], job["environment"])
        for stream in streams:
            os.close(stream)


def _work(
    client: socket.socket,
    streams: list[int],
    words: list[str],
    folder: str,
    environment: dict[str, str],
) -> NoReturn:
    def end_with_client() -> None:
        with suppress(OSError):
            client.recv(1)
        os._exit(1)

    status = 1
    try:
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        for place, stream in enumerate(streams):
            os.dup2(stream, place)
        os.chdir(folder)
        os.environ.update(environment)
        threading.Thread(target=end_with_client, daemon=True).start()
        status = import_module(RUNNER).main(words)
    except Exception:
        sys.excepthook(*sys.exc_info())
    finally:
        with suppress(OSError):
            sys.stdout.flush()
            sys.stderr.flush()
            client.sendall(bytes([status]))
        os._exit(status)
