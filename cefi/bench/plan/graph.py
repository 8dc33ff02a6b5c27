"""The jobs of one cell. Each is keyed by what it depends on alone, so that cells share work."""

from typing import Any

from cefi.bench.plan.analyses import ANALYSES
from cefi.bench.plan.grid import Cell, Entry
from cefi.bench.plan.job import Job
from cefi.bench.plan.names import Names
from cefi.core import registry
from cefi.core.errors import CefiError
from cefi.core.recipes import RECIPES, TRAINERS, Recipe
from cefi.core.settings import Settings
from cefi.data import catalogue

UNKNOWN_SIZE = 100_000
ALIGNMENT_GROUPS = {"contrastive": ["ce"], "gcca": ["gcca"]}
PART_GROUPS = {
    "ratio": ["ratio"],
    "per_device": ["co"],
    "own_tail": ["pooled"],
    "pooled": ["pooled"],
}


def dump(settings: Settings, *groups: str) -> dict[str, Any]:
    return settings.model_dump(mode="json", include=set(groups))


def groups_of(recipe: Recipe) -> list[str]:
    """The settings that a recipe's teacher and output layers read."""
    return [*PART_GROUPS.get(recipe.teacher, []), *PART_GROUPS.get(recipe.output, ["co"])]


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
            options, samples = spec.model_dump(mode="json", exclude={"path"}), UNKNOWN_SIZE
        settings = {"reader": reader, "options": options, **limits}
        return Job("dataset", name, settings, {"fetch": [fetch]}, [reader], samples)

    def _split(self, name: str) -> Job:
        cell = self.cell
        # The limit acts later, on the features, so that sweeping it retrains no local model.
        split = cell.settings.split.model_dump(exclude={"shared_limit"})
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

    def _job(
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
        values = {"heads": heads, **dump(settings, "model", "local")}
        return self._job("local", label, values, upstream, heads, cost * settings.local.epochs)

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
            return self._job("features", self.label, values, upstream, [*local.code], cost)
        for role, dataset in (("encode", cell.dataset), ("shared_encode", cell.shared_set)):
            upstream[role] = [self.encode(dataset, member) for member in self.members]
        label = f"{cell.dataset}-{cell.encoders}-k{cell.devices}-s{cell.seed}"
        return self._job("gather", label, values, upstream, [])

    def align(self, settings: Settings, alignment: str) -> Job:
        features = self.features(settings)
        function = registry.code("alignment", alignment, registry.ALIGNMENTS)
        groups = ALIGNMENT_GROUPS.get(alignment, ["ce", "gcca"])
        values = {"function": function, **dump(settings, *groups)}
        label = f"{features.label}-{alignment}"
        cost = self.cell.devices * (10 if "ce" in groups else 1)
        return self._job("align", label, values, {"features": [features]}, [function], cost)

    def cooperate(self, settings: Settings, recipe: Recipe) -> Job:
        local, features = self.local(settings, self.members), self.features(settings)
        upstream = {
            **{role: list(jobs) for role, jobs in features.upstream.items()},
            "partition": [self.partition],
            "local": [local],
            "features": [features],
        }
        if recipe.alignment:
            upstream["align"] = [self.align(settings, recipe.alignment)]
        if recipe.exclude_ood and self.cell.shared_set != self.cell.dataset:
            raise CefiError("`exclude_ood` needs a shared set with the task's own classes")
        values = {"recipe": recipe.model_dump(), **dump(settings, *groups_of(recipe))}
        code = [*local.code, *(path for kind, path in recipe.code().items() if kind != "alignment")]
        label = f"{self.label}-{recipe.teacher}-{recipe.output}"
        cost = self.cell.devices * (5 + 10 * local.cost / settings.local.epochs)
        return self._job("cooperate", label, values, upstream, code, cost)

    def federate(self, entry: Entry) -> Job:
        if self.cell.frozen or self.cell.shared_set != self.cell.dataset:
            raise CefiError(f"{entry.method} needs scratch heads, and no other `shared_set`")
        trainer, fed_et = TRAINERS[entry.method], entry.settings.fed_et
        server = self.names.setup(fed_et.server, self.cell.dataset)[0]
        if self.names.encoder(server):
            raise CefiError(f"fed_et.server must be a scratch head, not {fed_et.server!r}")
        (server, *heads), cost = self._heads([server, *self.members])
        values = {
            "trainer": trainer.model_dump(),
            "server": server,
            "heads": heads,
            "shared_limit": entry.settings.split.shared_limit,
            **dump(entry.settings, "model", "fed_et"),
        }
        code = [trainer.function, server, *heads]
        upstream = {"partition": [self.partition]}
        label = f"{self.label}-{entry.method}"
        return self._job("federate", label, values, upstream, code, cost * fed_et.rounds)

    def answers(self, entry: Entry) -> tuple[str, list[Job]]:
        """How the scorer reads an entry's answers, and the jobs that give them."""
        settings = entry.settings
        if entry.recipe:
            return "cooperative", [self.cooperate(settings, entry.recipe)]
        if entry.method in TRAINERS:
            return "server", [self.federate(entry)]
        if entry.method == "centralised":
            pooled = {member: self.local(settings, [member], True) for member in self.members}
            return "centralised", [pooled[member] for member in self.members]
        if entry.method == "edge_ensemble":
            if not self.cell.frozen:
                raise CefiError("edge_ensemble needs frozen encoders")
            return "edge_ensemble", [self.local(settings, [self.edge_encoder] * self.cell.devices)]
        return entry.method, [self.local(settings, self.members)]

    @property
    def edge_encoder(self) -> str:
        return self.experiment.edge_encoder or self.members[0]

    def score(self) -> Job:
        upstream = {"partition": [self.partition]}
        entries, code = [], []
        for index, entry in enumerate(self.cell.entries):
            kind, upstream[f"answers_{index}"] = self.answers(entry)
            own_rule = entry.recipe and entry.recipe.rule
            rules = [own_rule] if own_rule else list(self.experiment.rules)
            entries.append({"kind": kind, "rules": rules})
            code += [registry.code("rule", rule, registry.RULES) for rule in rules]
        return self._job("score", self.label, {"entries": entries}, upstream, code)

    def analyses(self) -> list[Job]:
        """Each covers `cefi`, and the closed-form alignment where the cell has `cefi_strict`."""
        settings = self.cell.settings
        has_strict = any(entry.method == "cefi_strict" for entry in self.cell.entries)
        alignments = ["contrastive", "gcca"] if has_strict else ["contrastive"]
        jobs = []
        for name in self.experiment.analyses:
            data = self.names.dataset(self.cell.dataset)
            is_published = isinstance(data, catalogue.Published)
            if name == "reconstruction" and is_published and data.modality != "image":
                raise CefiError("the reconstruction attack needs images")
            features = self.features(settings)
            upstream = {
                "features": [features],
                "shared_dataset": list(features.upstream["shared_dataset"]),
                "align": [self.align(settings, alignment) for alignment in alignments],
            }
            if name in ("bound", "traffic"):
                upstream["cooperate"] = [self.cooperate(settings, RECIPES["cefi"])]
                upstream["local"] = [self.local(settings, self.members)]
            groups = {"geometry": ["geometry"], "reconstruction": ["attack"]}.get(name, [])
            values = {"analysis": name, "alignments": alignments, **dump(settings, *groups)}
            code = [ANALYSES[name]]
            jobs.append(self._job("analyse", f"{self.label}-{name}", values, upstream, code, 50))
        return jobs
