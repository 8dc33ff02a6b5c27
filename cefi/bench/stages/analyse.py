"""Runs one of the analyses. Each gives a small record that the report can draw from alone."""

from cefi.bench.plan.analyses import STEPS
from cefi.bench.stages.task import Record, Task
from cefi.core.imports import resolve


def run(task: Task) -> Record:
    return {"result": resolve(STEPS[task.values["analysis"]])(task)}
