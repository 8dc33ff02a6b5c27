"""The jobs of one cell. Each is keyed by what it depends on alone, so that cells share work."""

from dataclasses import asdict
from typing import Any

from cefi.bench.plan.grid import Cell, Entry
from cefi.bench.plan.job import Job
from cefi.bench.plan.names import Names
from cefi.core import registry
from cefi.core.errors import CefiError
from cefi.core.recipes import CENTRALISED, METHOD_GROUPS, TRAINERS, WHOLE, choose, groups_read
from cefi.core.settings import Settings
from cefi.data import catalogue

UNKNOWN_SIZE = 100_000


def dump(settings: Settings, *groups: str) -> dict[str, Any]:
    return settings.model_dump(mode="json", include=set(groups))


def effective(settings: Settings, group: str, heads: list[str]) -> Settings:
    """`precision` changes neither a result nor its key unless one of the heads takes it."""
    if any(map(registry.takes_half, heads)):
        return settings
    plain = getattr(settings, group).model_copy(update={"precision": "float32"})
    return settings.model_copy(update={group: plain})


def augmentation(settings: Settings, cell: Cell) -> dict[str, Any]:
    """It acts where a head is trained on images, and is part of no other job's key."""
    acts = not cell.frozen and cell.modality in (None, "image")
    return dump(settings, "augment") if acts and settings.augment.is_on else {}


def defence(settings: Settings) -> dict[str, Any]:
    return dump(settings, "defence") if settings.defence.is_on else {}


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
        limits = dump(self.cell.settings, "data")
        if isinstance(spec, catalogue.Published):
            where = (
                {} if spec.stand_in else {"data_dir": self.names.path(self.names.suite.data_dir)}
            )
            fetch = Job("fetch", name, {"published": name, **where})
            reader, options, samples = spec.reader, None, sum(spec.size)
        else:
            fetch = Job("fetch", name, {"path": spec.path and self.names.path(spec.path)})
            reader = spec.loader or "cefi.data.own:read_own"
            spec = spec.for_encoders(map(self.names.encoder, self.cell.members))
            options, samples = spec.model_dump(mode="json", exclude={"path"}), UNKNOWN_SIZE
        settings = {"reader": reader, "options": options, **limits}
        return Job("dataset", name, settings, {"fetch": [fetch]}, [reader], samples)

    def _split(self, name: str) -> Job:
        cell = self.cell
        # The limit acts later, on the features, so that sweeping it retrains no local model.
        unused = {
            "shared_limit",
            *([] if cell.settings.split.shared_without else ["shared_without"]),
        }
        split = cell.settings.split.model_dump(mode="json", exclude=unused)
        settings = {"seed": cell.seed, "evaluate_on": cell.evaluate_on, "split": split}
        return Job("split", f"{name}-s{cell.seed}", settings, {"dataset": [self.dataset(name)]})

    def _partition(self) -> Job:
        cell = self.cell
        arguments = self.names.partition(cell.partition, cell.dataset, cell.devices)
        settings = {"arguments": arguments, "devices": cell.devices, "seed": cell.seed}
        return Job(
            "partition",
            f"{cell.dataset}-{cell.partition}-k{cell.devices}-s{cell.seed}",
            {**settings, **dump(cell.settings, "partition")},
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
        return Job("encode", f"{dataset}-{member}", settings, upstream, [builder], data.samples, 30)

    def _heads(self, members: list[str]) -> tuple[list[str], float]:
        """The members' import paths, and their mean cost."""
        heads = [registry.HEADS.get(member) or registry.Head(member, ()) for member in members]
        return [head.builder for head in heads], sum(head.cost for head in heads) / len(heads)

    def job(
        self,
        stage: str,
        label: str,
        settings: dict[str, Any],
        upstream: dict[str, list[Job]],
        code: list[str],
        cost: float = 1,
    ) -> Job:
        upstream = {"dataset": [self.data], "split": [self.split], **upstream}
        code = [registry.HEADS["cnn"].builder if path == "scratch" else path for path in code]
        settings = {"seed": self.cell.seed, **settings}
        size = (self.data.samples, cost, self.cell.devices)
        return Job(stage, label, settings, upstream, code, *size)

    def local(self, settings: Settings, members: list[str], pooled: bool = False) -> Job:
        """The devices' local models; or, if `pooled`, one model on all the private data."""
        cell = self.cell
        upstream = {} if pooled else {"partition": [self.partition]}
        if cell.frozen:
            upstream["encode"] = [self.encode(cell.dataset, member) for member in members]
            members = ["cefi.models.heads:identity"] * len(members)
        heads, cost = self._heads(members)
        label = f"{cell.dataset}-centralised-s{cell.seed}" if pooled else self.label
        values = {"heads": heads, **dump(effective(settings, "local", heads), "model", "local")}
        values |= augmentation(settings, cell)
        return self.job("local", label, values, upstream, heads, cost * settings.local.epochs)

    def features(self, settings: Settings) -> Job:
        """Each device's view of the shared and the evaluation samples."""
        cell = self.cell
        upstream = {
            "shared_dataset": [self.dataset(cell.shared_set)],
            "shared_split": [self._split(cell.shared_set)],
        }
        values = {"shared_limit": settings.split.shared_limit}
        if not cell.frozen:
            local = self.local(settings, self.members)
            upstream |= {"local": [local], "partition": [self.partition]}
            cost = local.cost / settings.local.epochs * cell.devices
            return self.job("features", self.label, values, upstream, [*local.code], cost)
        for role, dataset in (("encode", cell.dataset), ("shared_encode", cell.shared_set)):
            upstream[role] = [self.encode(dataset, member) for member in self.members]
        label = f"{cell.dataset}-{cell.encoders}-k{cell.devices}-s{cell.seed}"
        return self.job("gather", label, values, upstream, [])

    def align(self, settings: Settings, alignment: str) -> Job:
        features = self.features(settings)
        function = registry.code("alignment", alignment, registry.ALIGNMENTS)
        groups = groups_read(alignment)
        values = {"function": function, **dump(settings, *groups)}
        values |= defence(settings) if settings.defence.in_fit else {}
        label = f"{features.label}-{alignment}"
        cost = self.cell.devices * (10 if "ce" in groups else 1)
        return self.job("align", label, values, {"features": [features]}, [function], cost)

    def cooperate(self, entry: Entry) -> Job:
        """A recipe, a method that has no parts, or a user's class."""
        settings, recipe = entry.settings, entry.recipe
        local, features = self.local(settings, self.members), self.features(settings)
        upstream = {
            **{role: list(jobs) for role, jobs in features.upstream.items()},
            "partition": [self.partition],
            "local": [local],
            "features": [features],
        }
        if recipe:
            if recipe.alignment:
                upstream["align"] = [self.align(settings, recipe.alignment)]
            if recipe.exclude_ood and self.cell.shared_set != self.cell.dataset:
                raise CefiError("`exclude_ood` needs a shared set with the task's own classes")
            choice, groups = choose(recipe), groups_read(recipe.teacher, recipe.output)
            code, name = list(recipe.code().values()), f"{recipe.teacher}-{recipe.output}"
        elif entry.is_whole:
            choice, groups = choose(entry.method), list(WHOLE[entry.method][1])
            code, name = [choice.code], entry.method
        else:
            assert entry.own_class
            choice, groups = entry.own_class, list(METHOD_GROUPS)
            code, name = [choice.code], choice.code.partition(":")[2]
        values = {"method": asdict(choice), **dump(settings, *groups), **defence(settings)}
        values |= augmentation(settings, self.cell) if "pooled" in groups else {}
        cost = self.cell.devices * (5 + 10 * local.cost / settings.local.epochs)
        code = [*local.code, *code]
        return self.job("cooperate", f"{self.label}-{name}", values, upstream, code, cost)

    def baseline(self, settings: Settings, method: str) -> Job:
        """It learns nothing from the shared set, so no setting of that is part of its key."""
        members = self.members
        if method == "input_sharing" and self.cell.frozen and settings.defence.changes_queries:
            raise CefiError(
                "frozen encoders cannot encode defended inputs, so input_sharing needs a defence "
                "that has `covers: answers` and no `width`"
            )
        if method == "edge_ensemble":
            if not self.cell.frozen:
                raise CefiError("edge_ensemble needs frozen encoders")
            members = [self.edge_encoder] * self.cell.devices
        local, choice = self.local(settings, members), choose(method)
        upstream = {**{role: list(jobs) for role, jobs in local.upstream.items()}, "local": [local]}
        code, cost = [*local.code, choice.code], local.cost / settings.local.epochs
        values = {"method": asdict(choice), **({} if method == "solo" else defence(settings))}
        return self.job("cooperate", f"{self.label}-{method}", values, upstream, code, cost)

    def federate(self, entry: Entry) -> Job:
        cell, fed_et = self.cell, entry.settings.fed_et
        if cell.frozen or cell.shared_set != cell.dataset:
            raise CefiError(f"{entry.method} needs scratch heads, and no other `shared_set`")
        given = [fed_et.server, *fed_et.clients]
        named = [self.names.setup(head, cell.dataset)[0] for head in given]
        if frozen := [head for head in named if self.names.encoder(head)]:
            raise CefiError(f"{entry.method} trains heads from scratch, and not {frozen[0]!r}")
        heads, cost = self._heads(named if fed_et.clients else [*named, *self.members])
        values = dump(effective(entry.settings, "fed_et", heads), "model", "fed_et")
        values["fed_et"] |= {"server": heads[0], "clients": heads[1:]}
        values |= augmentation(entry.settings, cell) | defence(entry.settings)
        choice = choose(entry.method)
        values |= {"method": asdict(choice), "shared_limit": entry.settings.split.shared_limit}
        label, code = f"{self.label}-{entry.method}", [choice.code, *heads]
        upstream = {"partition": [self.partition]}
        return self.job("federate", label, values, upstream, code, cost * fed_et.rounds)

    def answers(self, entry: Entry) -> list[Job]:
        """The job that gives an entry's answers; for `centralised`, one for each origin."""
        if entry.recipe or entry.is_whole or entry.own_class:
            return [self.cooperate(entry)]
        if entry.method in TRAINERS:
            return [self.federate(entry)]
        if entry.method == CENTRALISED:
            pooled = {member: self.local(entry.settings, [member], True) for member in self.members}
            return [pooled[member] for member in self.members]
        return [self.baseline(entry.settings, entry.method)]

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
