"""Runs federated training, with checkpoints, and saves the server's answers after each round."""

import torch
from tqdm import tqdm

from cefi.bench.stages.answers import save_answers
from cefi.bench.stages.participants import EVALUATION, assembled
from cefi.bench.stages.task import Record, Task
from cefi.core.storage import write_arrays
from cefi.methods.federated.rounds import Federated
from cefi.models.checkpoints import Checkpoint
from cefi.models.training import infer
from cefi.protocol.node import SERVER


def run(task: Task) -> Record:
    assembly = assembled(task)
    server, (peers, ledger) = assembly.instances[SERVER], assembly.peers(SERVER)
    assert isinstance(server, Federated)
    server.open(peers)

    checkpoint = Checkpoint(task.scratch / "round.npz")
    answers, sent = [], []
    if saved := checkpoint.read():
        server.models.load_state_dict(saved["models"])
        answers, sent = list(saved["history"]["answers"]), saved["history"]["sent"].tolist()
        ledger.clear()
        ledger.update({kind: int(count) for kind, count in saved["ledger"].items()})
    server.first_round, rounds = len(sent), task.settings.fed_et.rounds
    evaluation = server.node.me.packed(EVALUATION)
    progress = tqdm(
        desc=task.folder.name, total=rounds, initial=len(sent), delay=30, mininterval=30
    )

    def watch(round_: int) -> None:
        answers.append(infer(server.server, evaluation).argmax(1).short().cpu())
        sent.append(ledger.total())
        progress.update()
        if checkpoint.is_due:
            history = {"answers": torch.stack(answers), "sent": torch.tensor(sent)}
            counts = {kind: torch.tensor(count) for kind, count in ledger.items()}
            models = server.models.state_dict()
            checkpoint.write({"models": models, "history": history, "ledger": counts})

    server.watch = watch
    with progress:
        server.lead(peers)
    server.close(peers)

    write_arrays(task.folder / "rounds.npz", {"labels": torch.stack(answers).numpy()})
    sizes = [sum(weights.numel() for weights in model.parameters()) for model in server.models]
    record = {"ledger": ledger, "bytes_by_round": sent, "parameters": sizes}
    return record | save_answers(task, assembly)
