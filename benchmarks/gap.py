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
from cefi.core.recipes import RECIPES
from cefi.methods.knowledge import Teacher
from cefi.methods.ratios import imitate

suite, experiment, partition = sys.argv[1:]
torch.set_num_threads(1)
plan, recipe = load_plan({"suite_file": suite, "only": experiment}), RECIPES["cefi_plus"]
first = next(planned.cell for planned in plan.cells if planned.cell.partition == partition)
job = CellGraph(first, plan.names).cooperate(Entry("cefi_plus", "", recipe, first.settings))
task = Task(json.loads(Commands(plan).task(SimpleNamespace(job=job.name))))

labels, classes = task.array("dataset", "labels"), len(task.record("dataset")["class_names"])
certain = 20 * one_hot(task.tensor(labels[task.array("features", "shared_rows")]), classes).float()
KNOWING = Teacher(lambda *_: certain, imitate)
task.values["method"]["options"] |= {"teacher": "__main__:KNOWING", "rule": "logit_mean"}
assembly = assembled(task)
assembly.fit()

answers = np.stack([assembly.answer(origin, EVALUATION)[0].scores for origin in assembly.members])
accuracy = (answers.argmax(axis=2) == labels[task.array("split", "evaluation")]).mean()
print(f"{experiment}, {partition}, seed {first.seed}: {accuracy:.3f} with the true labels")
