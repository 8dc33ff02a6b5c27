"""Fits the output layers, and saves the answers to every origin's queries."""

import numpy as np
import torch
from torch import Tensor

from cefi.bench.stages.devices import Holdings
from cefi.bench.stages.task import Record, Task
from cefi.bench.stages.views import read_view
from cefi.core.errors import CefiError
from cefi.core.imports import resolve
from cefi.core.recipes import Recipe
from cefi.core.storage import write_arrays
from cefi.methods.channel import PrivateChannel
from cefi.methods.layer_files import state_of
from cefi.methods.members import Member, Output, OwnData, TunableHead
from cefi.methods.per_device import query, shared_answers
from cefi.models.checkpoints import save_states
from cefi.models.training import infer


def run(task: Task) -> Record:
    recipe = Recipe.model_validate(task.values["recipe"])
    cell, code, channel = Cell(task, recipe), recipe.code(), PrivateChannel()
    if recipe.alignment:
        channel.ledger.update(task.record("align")["ledger"])
    members = [cell.member(device) for device in cell.devices]
    train, teacher = resolve(code["output"]), resolve(code["teacher"])
    outputs: list[Output] = train(members, teacher, recipe.rule, task.settings, channel, task.seed)

    layers = {str(device): state_of(output.layer) for device, output in enumerate(outputs)}
    save_states(task.folder / "layers.npz", layers)
    if recipe.output == "per_device":
        shared = torch.stack(list(map(shared_answers, members, outputs)))
        write_arrays(task.folder / "arrays.npz", {"shared": shared.cpu().numpy()})
    for origin in cell.devices:
        queries = PrivateChannel()
        logits = cell.answers(outputs, origin, queries)
        write_arrays(task.folder / f"origin_{origin}.npz", {"logits": logits.cpu().numpy()})
    kept = [member.in_distribution for member in members]
    return {
        "ledger": channel.ledger,
        "query_bytes": queries.total // logits.shape[1],
        "excluded": [1 - rows.float().mean().item() for rows in kept if rows is not None] or None,
        "shared": len(cell.shared_rows),
        "curves": {f"device {device}": output.curve for device, output in enumerate(outputs)},
    }


class Cell:
    """Hands each device what is its own, out of the upstream folders."""

    def __init__(self, task: Task, recipe: Recipe) -> None:
        self.task, self.recipe, self.holdings = task, recipe, Holdings(task)
        self.counts = task.tensor(np.array(task.record("partition")["class_counts"], np.int32))
        self.devices = range(len(self.counts))
        self.shared_rows = task.array("features", "shared_rows")
        self.shared_inputs = None
        if recipe.reads_own_data and not task.all("encode"):
            inputs = task.array("shared_dataset", "inputs")
            self.shared_inputs = task.tensor(inputs[self.shared_rows])

    def view(self, role: str, device: int, part: str) -> Tensor:
        return self.task.tensor(read_view(self.task.one(role), device, part))

    def embeddings(self, device: int, part: str) -> Tensor:
        if self.recipe.unify:
            return torch.stack([self.view("align", k, part) for k in self.devices]).mean(0)
        return self.view("align", device, part)

    def member(self, device: int) -> Member:
        inputs, labels = self.holdings.labelled(device)
        model = self.holdings.trained_model(device, inputs)
        features = self.view("features", device, "shared")
        member = Member(features, infer(model.tail, features), self.counts[device], tail=model.tail)
        if self.recipe.alignment:
            member.embeddings = self.embeddings(device, "shared")
        if self.recipe.reads_own_data:
            member.own_data = OwnData(infer(model.head, inputs), labels)
            if self.shared_inputs is not None:
                member.own_data.head = TunableHead(model.head, inputs, self.shared_inputs)
        if self.recipe.exclude_ood:
            member.in_distribution = self._idealised_known_rows(device)
        return member

    def _idealised_known_rows(self, device: int) -> Tensor:
        """The only reading of the shared set's labels."""
        fine = self.task.array("dataset", "fine_labels")
        known = np.isin(fine[self.shared_rows], fine[self.holdings.rows(device)])
        if not known.any():
            raise CefiError(f"OOD exclusion leaves device {device} no shared sample")
        return self.task.tensor(known)

    def answers(self, outputs: list[Output], origin: int, channel: PrivateChannel) -> Tensor:
        if self.recipe.output == "per_device":
            layers = {device: output.layer for device, output in enumerate(outputs)}
            return query(layers, self.embeddings(origin, "evaluation"), origin, channel)
        own = outputs[origin]
        if own.head is None:
            features = self.view("features", origin, "evaluation")
        else:
            rows = self.task.array("split", "evaluation")
            features = infer(own.head, self.holdings.inputs(origin, rows))
        return infer(own.layer, features)[None]
