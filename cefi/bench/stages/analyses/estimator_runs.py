"""The runs of the membership attack on a member with a scikit-learn model."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import torch
from sklearn.feature_extraction.text import TfidfVectorizer
from torch import Tensor

from cefi.bench.stages.analyses.shadows import ShadowRecords
from cefi.bench.stages.estimators import EstimatorMembers
from cefi.bench.stages.task import Task
from cefi.core.storage import Array
from cefi.privacy.attack_setup import AttackSetup
from cefi.privacy.membership import Suspects
from cefi.privacy.regression import scaling

View = Callable[[Array], Tensor]


def runs(task: Task, records: ShadowRecords) -> Iterator[Suspects]:
    """Yields what the party has after each fit. The victim trains and makes its rows up anew."""
    members, settings, count = EstimatorMembers(task), task.settings.attack, records.is_in.shape[1]
    inputs, classes = members.inputs(records.rows[:count]), range(members.data.classes)
    view = _view_of_texts(inputs, members.shared) if members.is_text else _view_of_table(inputs)
    for number in range(settings.shadows):
        held = records.held(number)
        victim = members.device(settings.victim, records.rows[held], records.labels[held], number)
        assemble = partial(members.cluster, stand_ins={settings.victim: victim})
        setup = AttackSetup(assemble, settings.party, settings.victim, classes)
        (answers, replies), rows = setup.consult(inputs), setup.made_up_rows()
        yield Suspects(
            task.tensor(records.labels[:count]),
            view(inputs).to(task.processor),
            view(setup.node.me.shared).to(task.processor),
            setup.told_scores(),
            replies,
            answers,
            setup.transcript,
            None if rows is None else view(rows.cpu().numpy()).to(task.processor),
        )


def _view_of_table(suspects: Array) -> View:
    scaled = scaling(torch.tensor(suspects).float())
    return lambda rows: scaled(torch.tensor(rows).float())


def _view_of_texts(suspects: Array, shared: Array | None) -> View:
    """TF-IDF rows of all the words, turned into the few directions that the shared texts span."""
    known = [*suspects, *([] if shared is None else shared)]
    words = TfidfVectorizer().fit(known)
    anchors = words.transform(suspects if shared is None else shared)
    variances, directions = np.linalg.eigh((anchors @ anchors.T).toarray())
    is_kept = variances > 1e-6
    turn = directions[:, is_kept] / np.sqrt(variances[is_kept])
    return lambda texts: torch.tensor(words.transform(texts) @ anchors.T @ turn).float()
