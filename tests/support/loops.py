"""Every training loop, on made-up inputs of the paper's shapes, or of tiny ones.

A loop trains for `length` units of its own, and gives its steps and all that it has learnt or sent.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from cefi import Device, Federation
from cefi.core.draws import seeded
from cefi.core.settings import AttackSettings, LocalSettings, ModelSettings
from cefi.methods.catalogue import Settings
from cefi.methods.cefi.contrastive import Contrastive
from cefi.methods.common.local_tensors import LocalTensors, OwnData
from cefi.methods.common.pooling import ratios
from cefi.models.local import LocalModel, head_builder, train_local
from cefi.privacy.decoder import train_decoder
from support.aligning import aligned

Trained = tuple[int, list[Tensor]]
CLASSES = 10


@dataclass(frozen=True)
class Loops:
    processor: torch.device
    tiny: bool = False

    def size(self, real: int, tiny: int) -> int:
        return tiny if self.tiny else real

    def samples(self, modality: str, count: int) -> Tensor:
        side = self.size(32, 8)
        with seeded(0, modality):
            if modality == "image":
                made = torch.randint(256, (count, 3, side, side), dtype=torch.uint8)
            elif modality == "text":
                made = torch.randint(self.size(9000, 20), (count, self.size(200, 4)))
            else:
                shape = (3, 4 * side) if modality == "series" else (self.size(768, 12),)
                made = torch.randn(count, *shape)
        return made.to(self.processor)

    def labels(self, count: int) -> Tensor:
        return torch.arange(count, device=self.processor) % CLASSES

    def local(self, head: str, modality: str, batch: int, half: bool, length: int) -> Trained:
        """The last batch is a short one, which has a graph of its own."""
        batch, steps = self.size(batch, 4), self.size(25, 2)
        inputs = self.samples(modality, batch * steps - 1)
        with seeded(0):
            model = LocalModel(head_builder(head, modality), inputs, CLASSES, ModelSettings())
        settings = LocalSettings(epochs=length, batch_size=batch, validation_fraction=0)
        train_local(model, inputs, self.labels(len(inputs)), settings, 0, half=half)
        return length * steps, list(model.state_dict().values())

    def contrastive(self, devices: int, length: int) -> Trained:
        batch, steps = self.size(512, 8), self.size(19, 2)
        views = [self.samples("vector", batch * steps).roll(k, 1) for k in range(devices)]
        ce = {"epochs": length, "batch_size": batch, "width": self.size(256, 8)}
        found, ledger = aligned(Contrastive, views, Settings.model_validate({"ce": ce}))
        weights = [value for layer in found.layers for value in layer.parameters()]
        return length * steps, [*weights, torch.tensor(ledger.total())]

    def ratio(self, length: int) -> Trained:
        count, steps = self.size(4000, 30), self.size(50, 2) * length
        features, labels = self.samples("vector", count), self.labels(count)
        logits, own = features.new_zeros(count, CLASSES), OwnData(features.flip(1), labels)
        local = LocalTensors(features, logits, labels.bincount().float(), own)
        settings = Settings.model_validate({"ratio": {"min_steps": steps, "steps": steps}})
        return 3 * steps, [ratios.log_ratios(local, settings, 0)]

    def attack(self, length: int) -> Trained:
        batch, steps = self.size(128, 4), self.size(25, 3)
        count = batch * (steps + 1)
        settings = AttackSettings(
            epochs=length, patience=length, batch_size=batch, validation_fraction=1.01 / (steps + 1)
        )
        images = self.samples("image", count) / 255
        codes = self.samples("vector", count)
        return length * steps, [train_decoder(codes, images, settings, 0)[0](codes[:batch])]

    def _federation(self, method: Any, modality: str, **settings: Any) -> list[Tensor]:
        inputs = self.samples(modality, self.size(1600, 32))
        data, devices = (inputs, self.labels(len(inputs)).tolist()), []
        for position in range(4):
            with seeded(0, position):
                head = nn.Linear(inputs.shape[1], 32) if modality == "vector" else nn.Flatten()
                tail = nn.Linear(32 if modality == "vector" else inputs[0].numel(), CLASSES)
            tunes = modality == "vector"
            devices.append(Device(head, tail, range(CLASSES), data=data, tune_head=tunes))
        federation = Federation(devices, method, settings=settings, compute_on=self.processor)
        sent = sum(federation.fit(inputs).training_bytes.values())
        states = [state for d in devices if d.layers for state in d.layers.states.values()]
        return [*(value for state in states for value in state.values()), torch.tensor(sent)]

    def output(self, length: int) -> Trained:
        co = {"epochs": length, "batch_size": self.size(64, 16)}
        return 4 * length * self.size(25, 2), self._federation(
            {"alignment": "gcca"}, "vector", co=co
        )

    def pooled(self, output: str, length: int) -> Trained:
        steps = self.size(50, 2) * length
        method = {"alignment": None, "output": output, "rule": "count_vote"}
        pooled = {"min_steps": steps, "steps": steps, "head_steps": steps}
        trainings = 8 if output == "pooled" else 4
        return trainings * steps, self._federation(method, "vector", pooled=pooled)

    def federated(self, method: str, precision: str, length: int) -> Trained:
        steps = self.size(10, 2)
        fed_et = {
            **{"rounds": length, "clients_per_round": 2, "precision": precision},
            **{"client_steps": steps, "batch_size": self.size(64, 4)},
            "server": "resnet8" if self.tiny else "vgg19",
        }
        if method == "fed_et":
            fed_et |= {"server_steps": steps, "clients": ["cnn", "resnet8"]}
        turns = 3 if method == "fed_et" else 2
        return length * turns * steps, self._federation(method, "image", fed_et=fed_et)

    def all(self) -> dict[str, Callable[[int], Trained]]:
        deep, vgg = ("resnet8", "vgg_small") if self.tiny else ("resnet18", "vgg19")
        return {
            "Tail": partial(self.local, "cefi.models.heads:identity", "vector", 64, False),
            "CNN": partial(self.local, "cnn", "image", 128, False),
            "ResNet": partial(self.local, deep, "image", 128, False),
            "ResNet, bf16": partial(self.local, deep, "image", 128, True),
            "VGG": partial(self.local, vgg, "image", 64, False),
            "CNN and GRU": partial(self.local, "conv_gru", "series", 128, False),
            "LSTM": partial(self.local, "lstm", "text", 128, False),
            "Eq. 1, 3 devices": partial(self.contrastive, 3),
            "Eq. 1, 10 devices": partial(self.contrastive, 10),
            "CO layer": self.output,
            "Ratio classifier": self.ratio,
            "Pooled student and its head": partial(self.pooled, "pooled"),
            "Own tail": partial(self.pooled, "own_tail"),
            "Attack": self.attack,
            "Fed-ET": partial(self.federated, "fed_et", "float32"),
            "FedAvg, bf16": partial(self.federated, "fed_avg", "bf16"),
        }


def same(first: list[Tensor], second: list[Tensor]) -> bool:
    return all(torch.equal(a, b) for a, b in zip(first, second, strict=True))
