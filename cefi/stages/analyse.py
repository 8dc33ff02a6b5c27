"""Runs one of the analyses. Each gives a small record that the report can draw from alone."""

from cefi.imports import resolve
from cefi.plan.registry import ANALYSES
from cefi.stages.task import Record, Task


def run(task: Task) -> Record:
    return {"result": resolve(ANALYSES[task.values["analysis"]])(task)}
