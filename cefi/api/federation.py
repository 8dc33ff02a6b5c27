"""Devices that answer together."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn

from cefi.api import calls
from cefi.api.device import Device
from cefi.api.layers import About, Label, Layers, digest
from cefi.core.errors import CefiError, unknown
from cefi.core.imports import resolve
from cefi.core.recipes import RECIPES, Recipe
from cefi.core.settings import Settings
from cefi.core.storage import Array
from cefi.core.validation import LocatedError, validate
from cefi.methods.channel import PrivateChannel
from cefi.methods.layer_files import state_of
from cefi.methods.members import Member, Output, OwnData, TunableHead
from cefi.methods.per_device import query, shared_answers
from cefi.methods.rules import RuleContext, apply_rule
from cefi.models.training import State, infer, snapshot

Who = int | str | Device


@dataclass(frozen=True)
class Prediction:
    """Attributes:
    labels: `[N]` class names.
    scores: `[N, C]`, what the rule made of the answers; the highest wins.
    device_scores: `[K, N, C]`, the logits of the devices that answered.
    devices: their positions in the federation. A pooled method's origin answers alone.
    classes: the names of the `C` columns.
    bytes_sent: over all these queries, in both directions.
    """

    labels: Array
    scores: Array
    device_scores: Array
    devices: list[int]
    classes: list[Label]
    bytes_sent: int


class Federation:
    """Fits the cooperation of `devices`, or goes on with the layers that they have loaded.

    Args:
        method: `cefi`, `cefi_strict`, `cefi_plus`, `ds_fl`, or a mapping of a method's parts.
        settings: changes to the defaults, as in a suite: `{"co": {"epochs": 40}}`.
        compute_on: where the cooperative layers are trained; by default CUDA, if present.
    """

    def __init__(
        self,
        devices: Iterable[Device],
        method: str | Mapping[str, Any] = "cefi_strict",
        *,
        settings: Mapping[str, Any] | None = None,
        seed: int = 0,
        compute_on: str | torch.device | None = None,
    ) -> None:
        self.devices, self.seed = list(devices), seed
        names = [device.name for device in self.devices if device.name]
        if not self.devices or len(set(self.devices)) < len(self.devices):
            raise CefiError("a federation needs devices, and each of them once")
        if len(set(names)) < len(names):
            raise CefiError(f"two devices have one name: {names}")
        if isinstance(method, str) and method not in RECIPES:
            raise CefiError(unknown("method", method, RECIPES))
        try:
            self.recipe = RECIPES[method] if isinstance(method, str) else validate(Recipe, method)
            self.settings = validate(Settings, settings or {})
        except LocatedError as error:
            raise CefiError(f"{'.'.join(map(str, error.place)) or 'method'}: {error}") from error
        if self.recipe.unify or self.recipe.exclude_ood:
            raise CefiError("`unify` and `exclude_ood` are idealised, and for the benchmark only")
        self.place = torch.device(compute_on or ("cuda" if torch.cuda.is_available() else "cpu"))
        self.training_bytes: dict[str, int] = {}

    @torch.enable_grad()
    def fit(self, shared: Any) -> Self:
        """Learn to cooperate on unlabelled samples that every device can read."""
        classes = _union(self.devices)
        self._check(calls.count(shared), classes)
        code, channel = self.recipe.code(), PrivateChannel()
        members = [self._member(device, shared, list(map(str, classes))) for device in self.devices]
        states: list[dict[str, State]] = [{} for _ in members]
        if self.recipe.alignment:
            features = [member.features for member in members]
            aligned = resolve(code["alignment"])(features, self.settings, channel, self.seed)
            for member, layer, state in zip(members, aligned.layers, states, strict=True):
                member.embeddings, state["consensus"] = (
                    infer(layer, member.features),
                    state_of(layer),
                )
        train, teacher = resolve(code["output"]), resolve(code["teacher"])
        outputs = train(members, teacher, self.recipe.rule, self.settings, channel, self.seed)
        for member, output, state in zip(members, outputs, states, strict=True):
            state |= self._kept(member, output)

        fit = digest(*states)
        for position, device in enumerate(self.devices):
            about = About(
                fit=fit,
                position=position,
                name=device.name,
                own_classes=device.class_names,
                classes=classes,
                width=members[position].features.shape[1],
                recipe=self.recipe,
            )
            device.layers = Layers(about, states[position])
        self.training_bytes = dict(channel.ledger)
        return self

    def _check(self, samples: int, classes: Sequence[Label]) -> None:
        for what, count in (("devices", len(self.devices)), ("classes", len(classes))):
            if count < 2:
                raise CefiError(f"fitting needs at least 2 {what}, not {count}")
        if samples < 2:
            raise CefiError(f"fitting needs at least 2 shared samples, not {samples}")
        for device in self.devices:
            if self.recipe.reads_own_data and not device.data:
                raise CefiError(
                    f"this method reads each device's own labelled data, and {device} has none. "
                    "Give it data=(inputs, labels), or use the method 'cefi_strict'."
                )

    def _member(self, device: Device, shared: Any, classes: list[str]) -> Member:
        features, logits = (part.to(self.place) for part in device.answer(shared, classes))
        counts = torch.tensor([device.class_counts.get(name, 0.0) for name in classes])
        member = Member(features, logits, counts.to(self.place))
        if self.recipe.reads_own_data and device.data:
            inputs, names = device.data
            index = {name: column for column, name in enumerate(classes)}
            labels = torch.tensor([index[name] for name in names], device=self.place)
            member.own_data = OwnData(device.features(inputs).to(self.place), labels)
            # What is trained on must be what is counted.
            member.class_counts = labels.bincount(minlength=len(classes)).float()
            if device.tune_head and isinstance(device.head, nn.Module):
                raw = (calls.for_module(device.head, x).to(self.place) for x in (inputs, shared))
                member.own_data.head = TunableHead(device.head, *raw)
        return member

    def _kept(self, member: Member, output: Output) -> dict[str, State]:
        known = {"class_counts": member.class_counts.cpu()}
        if self.recipe.output == "per_device":
            known["shared_logits"] = shared_answers(member, output).cpu()
        head = {} if output.head is None else {"head": snapshot(output.head)}
        return {"output": state_of(output.layer), "known": known, **head}

    def predict(
        self, inputs: Any, origin: Who = 0, *, absent: Iterable[Who] = (), rule: str | None = None
    ) -> Prediction:
        """Answer queries that `origin` holds. No other device sees them.

        Args:
            absent: devices that do not answer. Like `origin`: positions, names or devices.
            rule: in place of the method's own; `cefi`'s is `min_energy`.
        """
        asking = self._position(origin)
        gone = {self._position(who) for who in ([absent] if isinstance(absent, Who) else absent)}
        if asking in gone:
            raise CefiError("the origin holds the queries, so it cannot be absent")
        if not calls.count(inputs):
            raise CefiError("there are no inputs to answer")
        present = self._layers([k for k in range(len(self.devices)) if k not in gone])
        own, channel = present[asking], PrivateChannel()
        features, recipe = self._features(self.devices[asking], own, inputs), own.about.recipe
        if recipe.output == "per_device":
            outputs = {position: layers.output for position, layers in present.items()}
            answers = query(outputs, infer(own.consensus, features), asking, channel)
            known = [layers.states["known"] for layers in present.values()]
            counts, shared = (
                np.stack([state[name].numpy() for state in known])
                for name in ("class_counts", "shared_logits")
            )
            context = RuleContext(counts, shared, np.random.default_rng(self.seed))
            scores = apply_rule(answers, rule or recipe.rule or "min_energy", context)
        elif rule:
            raise CefiError("under a pooled method the origin answers alone, so no rule applies")
        else:
            present, answers = {asking: own}, infer(own.output, features)[None]
            scores = answers[0].double().numpy()
        classes = own.about.classes
        is_mixed = len(set(map(type, classes))) > 1
        labels = np.array(classes, object if is_mixed else None)[scores.argmax(axis=1)]
        return Prediction(labels, scores, answers.numpy(), list(present), classes, channel.total)

    def _position(self, who: Who) -> int:
        for position, device in enumerate(self.devices):
            if who is device or who == position or (device.name and who == device.name):
                return position
        names = [device.name or str(position) for position, device in enumerate(self.devices)]
        raise CefiError(unknown("device", str(who), names))

    def _layers(self, positions: list[int]) -> dict[int, Layers]:
        found: dict[int, Layers] = {}
        for position in positions:
            device = self.devices[position]
            if not (layers := device.layers):
                raise CefiError(f"{device} has no cooperative layers; call fit, or its load")
            for other in found.values():
                if other.about.fit != layers.about.fit:
                    raise CefiError(f"the layers of {device} are from a different fit")
                if other.about.position == layers.about.position:
                    raise CefiError(f"{device} has loaded the same layers as another device")
            found[position] = layers
        return found

    @staticmethod
    def _features(device: Device, layers: Layers, inputs: Any) -> Tensor:
        features = device.features(inputs, layers.tuned(device.head) if layers.tuned_head else None)
        if features.shape[1] != layers.about.width:
            widths = f"{features.shape[1]} features, and its layers take {layers.about.width}"
            raise CefiError(f"the head of {device} gives {widths}")
        return features


def _union(devices: Sequence[Device]) -> list[Label]:
    """Sorted, so that no device's own order matters. 3 and "3" are one class."""
    named = {str(label): label for device in reversed(devices) for label in device.classes}
    return sorted(named.values(), key=lambda label: (isinstance(label, str), label))
