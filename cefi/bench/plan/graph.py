"""The jobs of one cell. Each is keyed by what it depends on alone, so that cells share work."""

from collections.abc import Iterable
from dataclasses import asdict, replace
from typing import Any

from cefi.bench.plan.grid import Cell, Entry
from cefi.bench.plan.job import Job
from cefi.bench.plan.names import Names
from cefi.core import registry
from cefi.core.errors import CefiError
from cefi.core.method_spec import Spec
from cefi.data import catalogue
from cefi.methods.catalogue import ANY_GROUP, MethodRef, Settings, keys_read, values_of
from cefi.methods.recipe import Recipe

Values = dict[str, dict[str, Any]]
UNKNOWN_SIZE = 80_000, 20_000
TAIL = ("model.tail_width", "model.tail_classes", "model.dropout")


def head_keys(heads: list[str]) -> list[str]:
    """A user's head may read any key of `model`, and so may `scratch`, whose data are unread."""
    ours = [head for path in heads if (head := registry.head_of(path))]
    return [f"model.{key}" for head in ours for key in head.reads] + ["model"] * (
        len(ours) < len(heads)
    )


def partition_keys(function: str) -> list[str]:
    if not function.startswith("cefi."):
        return ["partition"]
    if function.endswith("layout"):
        return ["partition.permute_classes"]
    return ["partition.min_samples"] if function.endswith("dirichlet") else []


class CellGraph:
    def __init__(self, cell: Cell, names: Names) -> None:
        self.cell, self.names = cell, names
        self.experiment = names.suite.experiments[cell.experiment]
        self.data = self.dataset(cell.dataset)
        self.split = self._split(cell.dataset)
        self.partition = self._partition()
        self.members = [cell.member(device) for device in range(cell.devices)]
        self.label = f"{cell.dataset}-{cell.encoders}-{cell.partition}-k{cell.devices}-s{cell.seed}"

    def dataset(self, name: str) -> Job:
        spec = self.names.dataset(name)
        limits, where = values_of(self.cell.settings, ["data"]), {}
        if isinstance(spec, catalogue.Published):
            if not spec.stand_in:  # the files' contents count, and not their folder
                where = {"data_dir": self.names.path(self.names.suite.data_dir)}
            fetch = Job("fetch", name, {"published": name}, where=where)
            reader, options, size = spec.reader, None, spec.size
            if self.names.suite.rehearse:
                limits["arguments"] = {"like": name, "size": size}
        else:
            fetch = Job("fetch", name, {"path": spec.path and self.names.path(spec.path)})
            reader = spec.loader or "cefi.data.own:read_own"
            spec = spec.for_encoders(map(self.names.encoder, self.cell.members))
            options, size = spec.model_dump(mode="json", exclude={"path"}), UNKNOWN_SIZE
        settings = {"reader": reader, "options": options, **limits}
        data = self.cell.settings.data
        size = min(size[0], data.train_limit or size[0]), min(size[1], data.test_limit or size[1])
        return Job("dataset", name, settings, {"fetch": [fetch]}, [reader], size, where=where)

    def _split(self, name: str) -> Job:
        cell = self.cell
        # The limit acts later, on the features, so that sweeping it retrains no local model.
        keys = ["split.shared_fraction", "split.shared_without"]
        keys += ["split.dev_fraction"] * (cell.evaluate_on == "dev")
        settings: dict[str, Any] = {"seed": cell.seed, "evaluate_on": cell.evaluate_on}
        settings |= values_of(cell.settings, keys)
        return Job("split", f"{name}-s{cell.seed}", settings, {"dataset": [self.dataset(name)]})

    def _partition(self) -> Job:
        cell = self.cell
        arguments = self.names.partition(cell.partition, cell.dataset, cell.devices)
        settings = {"arguments": arguments, "devices": cell.devices, "seed": cell.seed}
        keys = partition_keys(arguments["function"])
        if bad := cell.settings.partition.bad_peers:
            if bad >= cell.devices:
                raise CefiError(f"{bad} bad peers leave none of {cell.devices} devices to score")
            keys += ["partition.bad_peers", "partition.fault"]
        return Job(
            "partition",
            f"{cell.dataset}-{cell.partition}-k{cell.devices}-s{cell.seed}",
            {**settings, **values_of(cell.settings, keys)},
            {"dataset": [self.data], "split": [self.split]},
            [value for value in arguments.values() if isinstance(value, str)],
        )

    def encode(self, dataset: str, member: str) -> Job:
        spec = self.names.encoder(member)
        assert spec
        data = self.dataset(dataset)
        upstream = {"dataset": [data]}
        if spec.path or spec.library in registry.HUB_LIBRARIES:
            origin = spec.model_dump(include={"library", "model", "revision"})
            upstream["weights"] = [Job("weights", member, {"encoder": origin, "path": spec.path})]
        builder = registry.code("library", spec.library, registry.LIBRARIES)
        settings = {"builder": builder, "encoder": spec.model_dump(exclude={"stand_in"})}
        return Job("encode", f"{dataset}-{member}", settings, upstream, [builder], data.size)

    def _heads(self, members: list[str]) -> list[str]:
        return [head.builder if (head := registry.head_of(word)) else word for word in members]

    def job(
        self,
        stage: str,
        label: str,
        settings: dict[str, Any],
        upstream: dict[str, list[Job]],
        code: list[str],
    ) -> Job:
        upstream = {"dataset": [self.data], "split": [self.split], **upstream}
        code = [registry.HEADS["cnn"].builder if path == "scratch" else path for path in code]
        settings = {"seed": self.cell.seed, **settings}
        return Job(stage, label, settings, upstream, code, self.data.size, self.cell.devices)

    def values(self, settings: Settings, keys: Iterable[str], heads: Iterable[str] = ()) -> Values:
        """Those of `keys` that have any effect in this cell, where these heads are trained."""
        values = values_of(settings, set(keys))
        is_augmented = not self.cell.frozen and self.cell.modality in (None, "image")
        if not (is_augmented and settings.augment.is_on):
            values.pop("augment", None)
        for group in values.values():
            is_asked = group.get("precision") == "bf16"
            if is_asked and not (
                any(map(registry.takes_half, heads)) and self.names.suite.has_bf16
            ):
                group["precision"] = "float32"
        return values

    def local(self, settings: Settings, members: list[str], pooled: bool = False) -> Job:
        """The devices' local models; or, if `pooled`, one model on all the private data."""
        cell = self.cell
        upstream = {} if pooled else {"partition": [self.partition]}
        if cell.frozen:
            upstream["encode"] = [self.encode(cell.dataset, member) for member in members]
            members = ["cefi.models.heads:identity"] * len(members)
        heads = self._heads(members)
        label = f"{cell.dataset}-centralised-s{cell.seed}" if pooled else self.label
        keys = [*TAIL, *([] if cell.frozen else head_keys(heads)), "local", "augment"]
        values: dict[str, Any] = {"heads": heads, **self.values(settings, keys, heads)}
        values["local"]["refit"] |= pooled  # a reference must not have seen fewer samples
        return self.job("local", label, values, upstream, heads)

    def features(self, settings: Settings) -> Job:
        """Each device's view of the shared and the evaluation samples."""
        cell = self.cell
        if cell.shared_set == catalogue.MADE_UP:
            if cell.frozen or cell.modality not in (None, "vector"):
                raise CefiError("a shared set can be made up only for a table")
            label = f"{cell.dataset}-{cell.partition}-k{cell.devices}-s{cell.seed}"
            samples = rows = self.job("make_up", label, {}, {"partition": [self.partition]}, [])
        else:
            samples, rows = self.dataset(cell.shared_set), self._split(cell.shared_set)
        upstream = {"shared_dataset": [samples], "shared_split": [rows]}
        values = {"shared_limit": settings.split.shared_limit}
        if not cell.frozen:
            local = self.local(settings, self.members)
            upstream |= {"local": [local], "partition": [self.partition]}
            return self.job("features", self.label, values, upstream, [*local.code])
        for role, dataset in (("encode", cell.dataset), ("shared_encode", cell.shared_set)):
            upstream[role] = [self.encode(dataset, member) for member in self.members]
        label = f"{cell.dataset}-{cell.encoders}-k{cell.devices}-s{cell.seed}"
        return self.job("gather", label, values, upstream, [])

    def align(self, settings: Settings, recipe: Recipe) -> Job:
        features, function = self.features(settings), recipe.code()["alignment"]
        groups = recipe.reads("alignment") or ANY_GROUP
        is_defended = settings.defence.is_on and settings.defence.in_fit
        values = {
            "function": function,
            **self.values(settings, [*groups, *["defence"] * is_defended]),
        }
        label = f"{features.label}-{recipe.alignment}"
        return self.job("align", label, values, {"features": [features]}, [function])

    def cooperate(self, entry: Entry) -> Job:
        """A method that learns from the devices' views of the shared set."""
        settings, spec, recipe = entry.settings, entry.spec, entry.recipe
        local, features = self.local(settings, self.members), self.features(settings)
        upstream = {
            **{role: list(jobs) for role, jobs in features.upstream.items()},
            "partition": [self.partition],
            "local": [local],
            "features": [features],
        }
        code, name = [spec.code], spec.name.rpartition(":")[2]
        if recipe:
            if recipe.alignment:
                upstream["align"] = [self.align(settings, recipe)]
            if recipe.exclude_ood and self.cell.shared_set != self.cell.dataset:
                raise CefiError("`exclude_ood` needs a shared set with the task's own classes")
            spec = replace(spec, reads=recipe.reads("teacher", "output"))
            code, name = list(recipe.code().values()), f"{recipe.teacher}-{recipe.output}"
        values = {"method": asdict(entry.ref), **self.values(settings, keys_read(spec, settings))}
        code = [*local.code, *code]
        return self.job("cooperate", f"{self.label}-{name}", values, upstream, code)

    def baseline(self, settings: Settings, spec: Spec) -> Job:
        """It learns nothing from the shared set, so no setting of that is part of its key."""
        members = self.members
        if spec.shares_inputs and self.cell.frozen and settings.defence.changes_queries:
            raise CefiError(
                f"frozen encoders cannot encode defended inputs, so {spec.name} needs a defence "
                "that has `covers: answers` and no `width`"
            )
        if spec.needs_common_encoder:
            if not self.cell.frozen:
                raise CefiError(f"{spec.name} needs frozen encoders")
            members = [self.edge_encoder] * self.cell.devices
        local = self.local(settings, members)
        upstream = {**{role: list(jobs) for role, jobs in local.upstream.items()}, "local": [local]}
        code = [*local.code, spec.code]
        values = {
            "method": asdict(MethodRef.of(spec.name)),
            **self.values(settings, keys_read(spec, settings)),
        }
        return self.job("cooperate", f"{self.label}-{spec.name}", values, upstream, code)

    def federate(self, entry: Entry) -> Job:
        cell, fed_et, keys = self.cell, entry.settings.fed_et, keys_read(entry.spec, entry.settings)
        if cell.frozen or cell.shared_set != cell.dataset:
            raise CefiError(f"{entry.method} needs scratch heads, and no other `shared_set`")
        given = [fed_et.server, *fed_et.clients]
        named = [self.names.setup(head, cell.dataset)[0] for head in given]
        if frozen := [head for head in named if self.names.encoder(head)]:
            raise CefiError(f"{entry.method} trains heads from scratch, and not {frozen[0]!r}")
        named = named if fed_et.clients else [*named, *self.members]
        heads = self._heads(named if "fed_et.clients" in keys else named[:1])
        keys = {key for key in keys if not key.startswith("model.")} | {*head_keys(heads)}
        values: dict[str, Any] = self.values(entry.settings, keys, heads)
        values["fed_et"] |= {"server": heads[0], **({"clients": heads[1:]} if heads[1:] else {})}
        values |= {"method": asdict(entry.ref), "shared_limit": entry.settings.split.shared_limit}
        label, code = f"{self.label}-{entry.method}", [entry.spec.code, *heads]
        upstream = {"partition": [self.partition]}
        return self.job("federate", label, values, upstream, code)

    def answers(self, entry: Entry) -> list[Job]:
        """The job that gives an entry's answers. A method with no class has one for each origin."""
        spec = entry.spec
        if not spec.code:
            pooled = {member: self.local(entry.settings, [member], True) for member in self.members}
            return [pooled[member] for member in self.members]
        if spec.family == "federated":
            return [self.federate(entry)]
        is_baseline = entry.ref.is_ours and not spec.rests_on_shared_set
        return [self.baseline(entry.settings, spec) if is_baseline else self.cooperate(entry)]

    @property
    def edge_encoder(self) -> str:
        return self.experiment.edge_encoder or self.members[0]

    def score(self) -> Job:
        upstream, rules = {"partition": [self.partition]}, list(self.experiment.rules)
        for index, entry in enumerate(self.cell.entries):
            upstream[f"answers_{index}"] = self.answers(entry)
        values = {"rules": rules, "entries": len(self.cell.entries)}
        code = [registry.code("rule", rule, registry.RULES) for rule in rules]
        return self.job("score", self.label, values, upstream, code)
