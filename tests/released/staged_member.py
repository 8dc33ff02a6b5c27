"""A member's folder with staged fits and a spent epsilon, as commit 2dea93e wrote it.

`PYTHONPATH=CHECKOUT python tests/released/staged_member.py` makes the folder `staged_member`
again, from a checkout of that commit. It needs `nats-server`. No key of a connection or of a
message is kept. The secret of the noise is, since it is part of the record; the rows are made up.
"""

import json
import shutil
import subprocess
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import torch

from cefi import Device, Member

FOLDER = Path(__file__).resolve().with_suffix("")
HELD = {"a": [0, 1], "b": [2, 1]}
Y = np.arange(700) % 3
X = (np.random.default_rng(0).normal(size=(700, 4)) + 2 * np.eye(3, 4)[Y]).astype(np.float32)
SHARED, QUERIES = X[600:680], X[680:]
SETTINGS = {"privacy": {"epsilon": 4}}


def device(name, first_row=0):
    """A later `first_row` stands for records that have changed."""
    classes = HELD[name]
    rows = np.arange(first_row, 300) + 300 * list(HELD).index(name)
    rows = rows[np.isin(Y[rows], classes)]

    def tail(features):
        return 2 * np.asarray(features)[:, classes]

    data = X[rows], Y[rows]
    return Device(torch.nn.Identity(), tail, classes, data=data, name=name, privacy_budget=12)


def fit_three_times(first, second):
    """`first` then has an earlier fit, a live one that is adapted and pinned, and a staged one."""
    first.fit()
    second.fit(device=device("b", first_row=60))
    first.adapt(QUERIES).pin()
    second.fit(device=device("b", first_row=120))


def described(member, copy):
    """Copies what the member has stored, and then notes how each of its fits answers."""
    shutil.copytree(member.folder / "fits", copy / "fits", ignore=shutil.ignore_patterns(".*"))
    shutil.copy(member.folder / "releases.safetensors", copy)
    fits = member.fits().to_dict("records")
    answers = {
        row["fit"]: member.promote(row["fit"]).predict(QUERIES).probabilities.round(5).tolist()
        for row in fits
    }
    return {"fits": fits, "spent": member.device.privacy_spent, "answers": answers}


def main(work):
    from cefi.network.hub import command
    from cefi.network.setting_up import set_up

    set_up(work, list(HELD), "127.0.0.1:19998")
    words, place = command(work)
    with subprocess.Popen(words, cwd=place) as hub, ExitStack() as stack:
        stack.callback(hub.kill)
        time.sleep(2)
        members = [
            stack.enter_context(Member(work / name, device(name), SHARED, settings=SETTINGS))
            for name in HELD
        ]
        fit_three_times(*members)
        expected = described(members[0], FOLDER / "a")
    (FOLDER / "expected.json").write_text(json.dumps(expected) + "\n")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))
