"""Asks a fitted method from every origin, and saves what comes back for the scorer."""

import hashlib
from collections import Counter
from typing import cast

import numpy as np
import torch
from scipy.special import log_softmax

from cefi.bench.stages.participants import EVALUATION
from cefi.bench.stages.task import Record, Task
from cefi.core.storage import Array, write_arrays
from cefi.methods.count_rules import reweighted
from cefi.methods.ensemble import Ensemble
from cefi.methods.rules import FACTS, as_array
from cefi.protocol.cluster import LocalCluster
from cefi.protocol.method import Answer, Method


def save_answers(task: Task, cluster: LocalCluster[Method]) -> Record:
    first = cluster.instances[cluster.members[0]]
    if first.awaits_rule:
        return _save_logits(task, cluster)
    labels, scores, own_mix, sent = [], [], [], 0
    has_sites = task.record("partition").get("has_sites")
    for origin in cluster.members:
        cluster.instances[origin].preview(EVALUATION)
        answer, bytes_sent = cluster.answer(origin, EVALUATION)
        labels.append(answer.scores.argmax(axis=1))
        scores.append(log_softmax(answer.scores / answer.temperature, axis=1))
        sent += bytes_sent
        if has_sites:
            own_mix.append(_expecting_own_mix(cluster, origin, answer))
        cluster.instances[origin].forget()
    arrays = {"labels": np.stack(labels), "scores": np.stack(scores, dtype=np.float32)}
    arrays |= {"own_mix": np.stack(own_mix)} if own_mix else {}
    write_arrays(task.folder / "answers.npz", arrays)
    rule = first.rule or getattr(first.options, "rule", None)
    return {"rule": rule, "query_bytes": sent // np.size(labels)}


def _expecting_own_mix(cluster: LocalCluster[Method], origin: int, answer: Answer) -> Array:
    """The labels that the library gives with `class_mix="own"`. Solo expects that mix already."""
    method, probabilities = cluster.instances[origin], answer.probabilities
    if method.spec.cooperates:
        own = as_array(method.node.class_counts)
        assumed = method.assumed_counts(answer, cluster.peers(origin))
        probabilities = reweighted(probabilities, own / own.sum(), assumed)
    labels: Array = probabilities.argmax(axis=1)
    return labels


@torch.no_grad()
def _save_logits(task: Task, cluster: LocalCluster[Method]) -> Record:
    """For a method without a rule of its own: the scorer tries each of the experiment's."""
    methods = cast("dict[int, Ensemble]", cluster.instances)
    first, peers = methods[cluster.members[0]], cluster.peers(cluster.members[0])
    first.share(FACTS, peers)
    told = peers.ledger
    write_arrays(task.folder / "facts.npz", first.facts(FACTS, cluster.members, peers))

    files, sent = [], Counter[str]()
    for origin in cluster.members:
        method, peers = methods[origin], cluster.peers(origin)
        logits = torch.stack(list(method.polled(EVALUATION, peers).values())).cpu().numpy()
        sent += peers.ledger
        # Named by content: under Input-sharing, all the origins are told the same.
        files.append(f"logits_{hashlib.sha256(logits.data).hexdigest()[:16]}.npz")
        if files[-1] not in files[:-1]:
            write_arrays(task.folder / files[-1], {"logits": logits})
    queries = len(files) * logits.shape[1]
    return {"logit_files": files, "fact_bytes": told, "query_bytes": sent.total() // queries}
