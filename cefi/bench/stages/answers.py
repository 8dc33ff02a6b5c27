"""Asks a fitted method from every origin, and saves what comes back for the scorer."""

import hashlib
from collections import Counter

import numpy as np
import torch

from cefi.bench.stages.participants import EVALUATION
from cefi.bench.stages.task import Record, Task
from cefi.core.storage import Array, write_arrays
from cefi.methods.auto.method import Auto
from cefi.methods.count_rules import reweighted
from cefi.methods.ensemble import Ensemble
from cefi.methods.rules import FACTS, as_array
from cefi.protocol.assembly import Assembly
from cefi.protocol.method import Answer, Method


def save_answers(task: Task, assembly: Assembly[Method]) -> Record:
    first = assembly.instances[assembly.members[0]]
    if isinstance(first, Ensemble) and not first.rule:
        return _save_logits(task, assembly, first)
    labels, confidence, own_mix, sent = [], [], [], 0
    has_sites = task.record("partition").get("has_sites")
    for origin in assembly.members:
        if isinstance(method := assembly.instances[origin], Auto) and method.settings.auto.adapt:
            method.adapt(EVALUATION)
        answer, bytes_sent = assembly.answer(origin, EVALUATION)
        labels.append(answer.scores.argmax(axis=1))
        confidence.append(answer.probabilities.max(axis=1))
        sent += bytes_sent
        if has_sites:
            own_mix.append(_expecting_own_mix(assembly, origin, answer))
        if isinstance(method, Ensemble):
            method.forget()
    arrays = {"labels": np.stack(labels), "confidence": np.stack(confidence, dtype=np.float32)}
    arrays |= {"own_mix": np.stack(own_mix)} if own_mix else {}
    write_arrays(task.folder / "answers.npz", arrays)
    rule = getattr(first, "rule", None) or getattr(first.options, "rule", None)
    return {"rule": rule, "query_bytes": sent // np.size(labels)}


def _expecting_own_mix(assembly: Assembly[Method], origin: int, answer: Answer) -> Array:
    """The labels that the library gives with `class_mix="own"`. Solo expects that mix already."""
    method, probabilities = assembly.instances[origin], answer.probabilities
    if method.cooperates:
        own = as_array(method.node.class_counts)
        assumed = method.assumed_counts(answer, assembly.peers(origin)[0])
        probabilities = reweighted(probabilities, own / own.sum(), assumed)
    labels: Array = probabilities.argmax(axis=1)
    return labels


@torch.no_grad()
def _save_logits(task: Task, assembly: Assembly[Method], first: Ensemble) -> Record:
    """For a method without a rule of its own: the scorer tries each of the experiment's."""
    peers, told = assembly.peers(first.node.position)
    first.share(FACTS, peers)
    write_arrays(task.folder / "facts.npz", first.facts(FACTS, assembly.members, peers))

    files, sent = [], Counter[str]()
    for origin in assembly.members:
        method, (peers, ledger) = assembly.instances[origin], assembly.peers(origin)
        assert isinstance(method, Ensemble)
        logits = torch.stack(list(method.polled(EVALUATION, peers).values())).cpu().numpy()
        sent += ledger
        # Named by content: under Input-sharing, all the origins are told the same.
        files.append(f"logits_{hashlib.sha256(logits.data).hexdigest()[:16]}.npz")
        if files[-1] not in files[:-1]:
            write_arrays(task.folder / files[-1], {"logits": logits})
    queries = len(files) * logits.shape[1]
    return {"logit_files": files, "fact_bytes": told, "query_bytes": sent.total() // queries}
