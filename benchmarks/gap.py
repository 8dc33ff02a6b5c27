"""Where cefi_plus loses accuracy: python -m benchmarks.gap SUITE EXPERIMENT PARTITION

Run it where the suite has run. It repeats the first seed's pooling with the true labels of the
shared set in place of the ratios. What that gains is lost in the ratios; the rest of the gap to
`centralised` is lost in the origin's own model and the size of the shared set.
"""

import json
import sys
from types import SimpleNamespace

import numpy as np
import torch
from torch.nn.functional import one_hot

from cefi.bench.plan.graph import CellGraph
from cefi.bench.plan.grid import Entry
from cefi.bench.plan.plan import load_plan
from cefi.bench.stages.participants import EVALUATION, assembled
from cefi.bench.stages.task import Task
from cefi.bench.workflow.commands import Commands
from cefi.methods.catalogue import SPECS, MethodRef
from cefi.methods.common.local_tensors import Teacher
from cefi.methods.common.pooling.ratios import imitate

suite, experiment, partition = sys.argv[1:]
torch.set_num_threads(1)
plan = load_plan({"suite_file": suite, "only": experiment})
first = next(planned.cell for planned in plan.cells if planned.cell.partition == partition)
entry = Entry("cefi_plus", "", MethodRef.of("cefi_plus"), SPECS["cefi_plus"], first.settings)
job = CellGraph(first, plan.names).method(entry)
task = Task(json.loads(Commands(plan).task(SimpleNamespace(job=job.name))))

labels, classes = task.array("dataset", "labels"), len(task.record("dataset")["class_names"])
certain = 20 * one_hot(task.tensor(labels[task.array("features", "shared_rows")]), classes).float()
KNOWING = Teacher(lambda *_: certain, imitate)
task.values["method"]["options"] |= {"teacher": "__main__:KNOWING", "rule": "logit_mean"}
cluster = assembled(task)
cluster.fit()

answers = np.stack([cluster.answer(origin, EVALUATION)[0].scores for origin in cluster.members])
accuracy = (answers.argmax(axis=2) == labels[task.array("split", "evaluation")]).mean()
print(f"{experiment}, {partition}, seed {first.seed}: {accuracy:.3f} with the true labels")
