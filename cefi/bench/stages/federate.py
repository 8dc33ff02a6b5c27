"""Runs federated training, with checkpoints, and saves how it stands round by round."""

from typing import cast

import torch
from torch import Tensor
from tqdm import tqdm

from cefi.bench.stages.answers import save_answers
from cefi.bench.stages.participants import EVALUATION, assembled
from cefi.bench.stages.task import Record, Task
from cefi.core.storage import write_arrays
from cefi.data.dataset import UNKNOWN
from cefi.methods.common.federated.rounds import Federated
from cefi.models.checkpoints import Checkpoint
from cefi.models.training import infer
from cefi.protocol.messages import from_json, to_json
from cefi.protocol.node import SERVER
from cefi.protocol.peers import Peers


def run(task: Task) -> Record:
    cluster = assembled(task)
    server = cast(Federated, cluster.instances[SERVER])
    server.watcher = history = History(task, server)
    with history.progress:
        ledger = cluster.fit()
    write_arrays(task.folder / "rounds.npz", {"labels": torch.stack(history.answers).numpy()})
    sizes = [sum(weights.numel() for weights in model.parameters()) for model in server.models]
    record = {"ledger": ledger, "rounds": history.scored, "parameters": sizes}
    return record | save_answers(task, cluster)


class History:
    """The server's answers after some of the rounds."""

    def __init__(self, task: Task, server: Federated) -> None:
        self.task, self.server, self.settings = task, server, task.settings.fed_et
        self.checkpoint = Checkpoint(task.scratch / "round.npz")
        self.answers, self.scored = list[Tensor](), list[Record]()
        self.progress = tqdm(None, task.folder.name, self.settings.rounds, delay=30, mininterval=30)

    def resume(self, peers: Peers) -> int:
        if saved := self.checkpoint.read():
            self.server.models.load_state_dict(saved["models"])
            self.answers = list(saved["history"]["answers"])
            self.scored = to_json(saved["history"]["scored"])
            peers.ledger.clear()
            peers.ledger.update({kind: int(count) for kind, count in saved["ledger"].items()})
            self.progress.update(self.scored[-1]["round"])
        return int(self.scored[-1]["round"]) if saved else 0

    def after(self, round_: int, peers: Peers) -> None:
        server, done = self.server, round_ + 1
        self.progress.update()
        if done % self.settings.score_every and done < self.settings.rounds:
            return
        logits = infer(server.server, server.node.me.packed(EVALUATION))
        self.answers.append(logits.argmax(1).short().cpu())
        self.scored.append({"round": done, "bytes": peers.ledger.total(), **self._teaching()})
        if self.checkpoint.is_due:
            history = {"answers": torch.stack(self.answers), "scored": from_json(self.scored)}
            counts = {kind: torch.tensor(count) for kind, count in peers.ledger.items()}
            models = server.models.state_dict()
            self.checkpoint.write({"models": models, "history": history, "ledger": counts})

    def _teaching(self) -> Record:
        """How good the teachers were on this round's samples, whose labels only this reads."""
        task, server = self.task, self.server
        if not server.taught:
            return {}
        rows, consensus = server.taught
        labels = task.tensor(task.array("dataset", "labels")[task.array("split", "shared")])[rows]
        small = [infer(model, server.public[rows]).argmax(1) for model in list(server.models)[1:]]
        known = labels != UNKNOWN
        if not known.any():
            return {}
        return {
            "consensus_accuracy": (consensus == labels)[known].float().mean().item(),
            "small_accuracy": (torch.stack(small) == labels)[:, known].float().mean().item(),
        }
