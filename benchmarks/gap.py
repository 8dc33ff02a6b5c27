"""Where cefi_plus loses accuracy: python -m benchmarks.gap SUITE EXPERIMENT PARTITION

Run it where the suite has run. It repeats the first seed's pooling with the true labels of the
shared set in place of the ratios. What that gains is lost in the ratios; the rest of the gap to
`centralised` is lost in the origin's own model and the size of the shared set.
"""

import json
import sys
from types import SimpleNamespace

import torch
from torch.nn.functional import one_hot

from cefi.bench.plan.graph import CellGraph
from cefi.bench.plan.plan import load_plan
from cefi.bench.stages.cooperate import Cell
from cefi.bench.stages.task import Task
from cefi.bench.workflow.commands import Commands
from cefi.core.hardware import choose
from cefi.core.recipes import RECIPES
from cefi.methods import pooled, ratios
from cefi.methods.channel import PrivateChannel
from cefi.methods.members import Teacher

suite, experiment, partition = sys.argv[1:]
torch.set_num_threads(1)
choose("cpu", 1)
plan, recipe = load_plan({"suite_file": suite, "only": experiment}), RECIPES["cefi_plus"]
first = next(planned.cell for planned in plan.cells if planned.cell.partition == partition)
job = CellGraph(first, plan.names).cooperate(first.settings, recipe)
task = Task(json.loads(Commands(plan).task(SimpleNamespace(job=job.name))))

cell, labels = Cell(task, recipe), task.tensor(task.array("dataset", "labels"))
certain = 20 * one_hot(labels[cell.shared_rows], cell.holdings.classes).float()
idealised = Teacher(lambda *_: certain, ratios.imitate)
members = [cell.member(device) for device in cell.devices]
outputs = pooled.train(members, idealised, "logit_mean", task.settings, PrivateChannel(), task.seed)

answers = torch.cat([cell.answers(outputs, origin, PrivateChannel()) for origin in cell.devices])
accuracy = (answers.argmax(2) == labels[task.array("split", "evaluation")]).float().mean()
print(f"{experiment}, {partition}, seed {first.seed}: {accuracy:.3f} with the true labels")
