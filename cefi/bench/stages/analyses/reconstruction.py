"""Fig. 15: the aggregator attacks device 1, whose embeddings of the shared set it has seen."""

import numpy as np

from cefi.bench.analysis.png import strip
from cefi.bench.stages.analyses import spaces
from cefi.bench.stages.task import Record, Task
from cefi.bench.stages.views import read_view
from cefi.core.errors import CefiError
from cefi.core.seeds import derive
from cefi.core.storage import Array
from cefi.privacy.decoder import train_decoder
from cefi.privacy.likeness import likeness

VICTIM, SHOWN = 1, 8


def run(task: Task) -> Record:
    shared = _images(task, "shared_dataset", task.array("features", "shared_rows"))
    targets = _images(task, "dataset", task.array("split", "evaluation"))
    seed = derive(task.seed, "attack")
    shown = np.random.default_rng(seed).permutation(len(targets))[:SHOWN]

    def judged(guesses: Array) -> Record:
        return {**likeness(targets, guesses), "png": strip(guesses[shown])}

    attacks = {"mean_image": judged(np.broadcast_to(shared.mean(axis=0), targets.shape))}
    for name, folder in spaces(task).items():
        known, sent = (task.tensor(read_view(folder, VICTIM, p)) for p in ("shared", "evaluation"))
        decode, curve = train_decoder(known, task.tensor(shared), task.settings.attack, seed)
        attacks[name] = {**judged(decode(sent).cpu().numpy()), "epochs": len(curve)}
    return {"originals": strip(targets[shown]), "attacks": attacks}


def _images(task: Task, role: str, rows: Array) -> Array:
    images, shape = task.array(role, "inputs")[rows], task.record("dataset")["shape"]
    if images.dtype != np.uint8 or images.ndim != 4 or list(images.shape[1:]) != shape:
        raise CefiError("the reconstruction attack needs images of one size, with values to 255")
    return images.astype(np.float32) / 255
