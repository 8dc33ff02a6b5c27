"""Runs federated training, with a checkpoint every round, and saves each round's answers."""

import numpy as np
import torch
from tqdm import tqdm

from cefi.bench.stages.devices import Holdings
from cefi.bench.stages.task import Record, Task
from cefi.core.imports import resolve
from cefi.core.recipes import Trainer
from cefi.core.storage import write_arrays
from cefi.methods.federated.rounds import Client, Federated
from cefi.models.checkpoints import load_states, save_states
from cefi.models.training import infer


def run(task: Task) -> Record:
    holdings, values = Holdings(task), task.values
    inputs, trainer = task.tensor(holdings.raw), Trainer.model_validate(values["trainer"])
    # Only private rows keep their labels.
    labels, private = np.full(len(inputs), -1), task.array("split", "private")
    labels[private] = task.array("dataset", "labels")[private]
    federated: Federated = resolve(trainer.function)(
        {path: holdings.head(path) for path in values["heads"]},
        holdings.head(values["server"]),
        [Client(path, task.tensor(holdings.rows(k))) for k, path in enumerate(values["heads"])],
        inputs,
        task.tensor(labels),
        inputs[task.array("split", "shared")[: values["shared_limit"]]],
        holdings.classes,
        task.settings,
        trainer,
        task.seed,
    )
    evaluation, ledger = inputs[task.array("split", "evaluation")], federated.channel.ledger

    checkpoint = task.scratch / "round.npz"
    answers, sent = [], []
    if checkpoint.exists():
        states = load_states(checkpoint)
        federated.models.load_state_dict(states["models"])
        answers, sent = list(states["history"]["answers"]), states["history"]["sent"].tolist()
        ledger["parameters"] = sent[-1]
    rounds = range(len(sent), task.settings.fed_et.rounds)
    for round_ in tqdm(rounds, task.folder.name, delay=30, mininterval=30):
        federated.play(round_)
        answers.append(infer(federated.server, evaluation).argmax(1).short().cpu())
        sent.append(federated.channel.total)
        history = {"answers": torch.stack(answers), "sent": torch.tensor(sent)}
        save_states(checkpoint, {"models": federated.models.state_dict(), "history": history})

    write_arrays(task.folder / "arrays.npz", {"answers": torch.stack(answers).numpy()})
    sizes = [sum(weights.numel() for weights in model.parameters()) for model in federated.models]
    return {"ledger": ledger, "bytes_by_round": sent, "parameters": sizes}
