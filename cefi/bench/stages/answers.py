"""Asks a fitted method from every origin, and saves what comes back for the scorer."""

import hashlib
from collections import Counter
from typing import Any, cast

import numpy as np
import torch

from cefi.answering.reply import Safeguards, reply
from cefi.bench.stages.participants import EVALUATION
from cefi.bench.stages.rulings import Rulings
from cefi.bench.stages.task import Record, Task
from cefi.core.storage import write_arrays
from cefi.methods.ensemble import Ensemble
from cefi.methods.rules import FACTS, as_array
from cefi.protocol.abilities import Adapting, Polling
from cefi.protocol.cluster import LocalCluster
from cefi.protocol.method import Method
from cefi.protocol.node import FLOOR


@torch.no_grad()
def save_answers(task: Task, cluster: LocalCluster[Method], queries: Any = EVALUATION) -> Record:
    """Saves each origin's answers, as the library would give them."""
    first = cluster.instances[cluster.members[0]]
    if isinstance(first, Polling) and first.awaits_rule:
        return _save_logits(task, cluster)
    labels, scores, own_mix, sent = [], [], [], 0
    has_sites = task.record("partition").get("has_sites")
    classes = len(task.record("dataset")["class_names"])
    for origin in cluster.members:
        method, peers = cluster.instances[origin], cluster.peers(origin)
        if isinstance(method, Adapting) and getattr(method.options, "adapt", False):
            method.adapt(queries)
        answer, safeguards = method.answer(queries, peers), _safeguards(method)
        sent += peers.ledger.total()
        draft = reply(method, peers, queries, answer, safeguards)
        known = np.array(method.node.classes, int)  # a scikit-learn model may lack some classes
        labels.append(known[draft.scores.numpy().argmax(axis=1)])
        scores.append(np.full((len(draft.scores), classes), np.log(FLOOR)))
        scores[-1][:, known] = draft.probabilities.clamp(min=1e-300).log().numpy()
        if has_sites:
            if method.spec.cooperates:  # Solo expects its own mix already
                own = as_array(method.node.class_counts)
                draft = reply(method, peers, queries, answer, safeguards, own)
            own_mix.append(known[draft.scores.numpy().argmax(axis=1)])
        if isinstance(method, Polling):
            method.forget()
    arrays = {"labels": np.stack(labels), "scores": np.stack(scores, dtype=np.float32)}
    arrays |= {"own_mix": np.stack(own_mix)} if own_mix else {}
    write_arrays(task.folder / "answers.npz", arrays)
    rule = first.rule or getattr(first.options, "rule", None)
    return {"rule": rule, "query_bytes": sent // np.size(labels)}


def _safeguards(method: Method) -> Safeguards:
    """Under the papers' own methods, no step changes an answer."""
    if not (method.spec.doubts_far_queries or method.spec.may_lean):
        return Safeguards()
    return Safeguards.after_fit(method, f"device {method.node.position}")


@torch.no_grad()
def _save_logits(task: Task, cluster: LocalCluster[Method]) -> Record:
    """Saves all the devices' logits, so that the scorer can try each of the experiment's rules.

    A job that is given the rules saves their answers instead, which take less room.
    """
    methods = cast("dict[int, Ensemble]", cluster.instances)
    first, peers = methods[cluster.members[0]], cluster.peers(cluster.members[0])
    first.share(FACTS, peers)
    told = peers.ledger
    write_arrays(task.folder / "facts.npz", first.facts(FACTS, cluster.members, peers))

    files, answer_files, sent = [], [], Counter[str]()
    rulings = Rulings(task, task.folder) if "rules" in task.values else None
    for origin in cluster.members:
        method, peers = methods[origin], cluster.peers(origin)
        logits = torch.stack(list(method.polled(EVALUATION, peers).values())).cpu().numpy()
        sent += peers.ledger
        if rulings:
            answer_files.append(rulings.save(origin, logits))
            continue
        # Named by content: under Input-sharing, all the origins are told the same.
        files.append(f"logits_{hashlib.sha256(logits.data).hexdigest()[:16]}.npz")
        if files[-1] not in files[:-1]:
            write_arrays(task.folder / files[-1], {"logits": logits})
    queries = len(cluster.members) * logits.shape[1]
    return {
        "logit_files": files,
        "answer_files": answer_files,
        "fact_bytes": told,
        "query_bytes": sent.total() // queries,
    }
