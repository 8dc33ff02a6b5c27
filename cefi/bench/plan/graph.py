"""The jobs of one cell. Each is keyed by what it depends on alone, so that cells share work."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict, replace
from typing import Any

from cefi.bench.plan import estimators
from cefi.bench.plan.data_jobs import DataJobs
from cefi.bench.plan.grid import Cell, Entry
from cefi.bench.plan.job import Job
from cefi.bench.plan.kind import Kind
from cefi.bench.plan.names import Names
from cefi.bench.plan.newcomer import as_run, check_newcomer
from cefi.core import registry
from cefi.core.errors import CefiError
from cefi.data import catalogue
from cefi.methods.catalogue import ANY_GROUP, DEFAULT, Settings, keys_read, values_of
from cefi.methods.recipe import Recipe

Values = dict[str, dict[str, Any]]
TAIL = ("model.tail_width", "model.tail_classes", "model.dropout", "model.unit_features")
# Each origin is told every device's logits. With more devices than this, those are too large to
# keep, so a method's job applies the rules itself.
MOST_DEVICES_FOR_LOGITS = 20
_WITH_ESTIMATORS = f"the methods solo and {DEFAULT}"


def head_keys(heads: list[str]) -> list[str]:
    """The keys of `model` that these heads read.

    A user's head may read any, and so may `scratch`, which is chosen once the data are read.
    """
    ours = [head for path in heads if (head := registry.head_of(path))]
    return [f"model.{key}" for head in ours for key in head.reads] + ["model"] * (
        len(ours) < len(heads)
    )


def _with_its_upstream(role: str, job: Job) -> dict[str, list[Job]]:
    return {**{earlier: list(jobs) for earlier, jobs in job.upstream.items()}, role: [job]}


class CellGraph:
    def __init__(self, cell: Cell, names: Names) -> None:
        self.cell, self.names = cell, names
        self.experiment = names.suite.experiments[cell.experiment]
        self.rules = list(self.experiment.rules)
        self.data_jobs = DataJobs(cell, names)
        self.data = self.data_jobs.dataset(cell.dataset)
        self.split = self.data_jobs.split(cell.dataset)
        self.partition = self.data_jobs.partition()
        self.members = [cell.member(device) for device in range(cell.devices)]
        self.has_estimators = self.members[0] in estimators.ESTIMATORS
        self.label = f"{cell.dataset}-{cell.encoders}-{cell.partition}-k{cell.devices}-s{cell.seed}"
        check_newcomer(cell, self.experiment)

    def _heads(self, members: list[str]) -> list[str]:
        return [head.builder if (head := registry.head_of(word)) else word for word in members]

    def job(
        self,
        stage: str,
        label: str,
        settings: dict[str, Any],
        upstream: dict[str, list[Job]],
        code: list[str],
        kind: Kind | None = None,
        parts: Sequence[str] = (),
    ) -> Job:
        """A job on this cell's data set and split, with its seed."""
        upstream = {"dataset": [self.data], "split": [self.split], **upstream}
        code = [registry.HEADS["cnn"].builder if path == "scratch" else path for path in code]
        settings = {"seed": self.cell.seed, **settings}
        kind = kind or Kind()
        size, devices = self.data.size, self.cell.devices
        return Job(stage, label, settings, upstream, code, size, devices, kind=kind, parts=parts)

    def values(self, settings: Settings, keys: Iterable[str], heads: Iterable[str] = ()) -> Values:
        """The values of the `keys` that have any effect where this cell trains these heads."""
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
        if self.has_estimators:
            raise CefiError(f"{cell.encoders} is for no analysis, and only for {_WITH_ESTIMATORS}")
        upstream = {} if pooled else {"partition": [self.partition]}
        if cell.frozen:
            upstream["encode"] = [self.data_jobs.encode(cell.dataset, member) for member in members]
            members = ["cefi.models.heads:identity"] * len(members)
        heads = self._heads(members)
        label = f"{cell.dataset}-centralised-s{cell.seed}" if pooled else self.label
        keys = [*TAIL, *([] if cell.frozen else head_keys(heads)), "local", "augment"]
        values: dict[str, Any] = {"heads": heads, **self.values(settings, keys, heads)}
        values["local"]["refit"] |= pooled  # a reference must not have seen fewer samples
        kind = Kind(is_frozen=cell.frozen, is_centralised=pooled)
        return self.job("local", label, values, upstream, heads, kind)

    def features(self, settings: Settings) -> Job:
        """Each device's view of the shared and the evaluation samples."""
        cell = self.cell
        if cell.shared_set == catalogue.MADE_UP:
            if cell.frozen or cell.modality not in (None, "vector"):
                raise CefiError("a shared set can be made up only for a table")
            label = f"{cell.dataset}-{cell.partition}-k{cell.devices}-s{cell.seed}"
            noise, held = values_of(settings, ["auto.noise"]), {"partition": [self.partition]}
            samples = rows = self.job("make_up", label, noise, held, [])
        else:
            samples, rows = (
                self.data_jobs.dataset(cell.shared_set),
                self.data_jobs.split(cell.shared_set),
            )
        upstream = {"shared_dataset": [samples], "shared_split": [rows]}
        values: dict[str, Any] = {"shared_limit": settings.split.shared_limit}
        if not cell.frozen:
            local = self.local(settings, self.members)
            upstream |= {"local": [local], "partition": [self.partition]}
            job = self.job("features", self.label, values, upstream, [*local.code])
            return replace(job, where={"keep_features": self.names.suite.keep_features})
        for role, dataset in (("encode", cell.dataset), ("shared_encode", cell.shared_set)):
            upstream[role] = [self.data_jobs.encode(dataset, member) for member in self.members]
        label = f"{cell.dataset}-{cell.encoders}-k{cell.devices}-s{cell.seed}"
        values |= values_of(settings, ["model.unit_features"])
        return self.job("gather", label, values, upstream, [], Kind(is_frozen=True))

    def align(self, settings: Settings, recipe: Recipe) -> Job:
        """The devices' CE layers, which all the methods with this alignment share."""
        features, function = self.features(settings), recipe.code()["alignment"]
        groups = recipe.reads("alignment") or ANY_GROUP
        is_defended = settings.defence.is_on and settings.defence.in_fit
        values = {
            "function": function,
            **self.values(settings, [*groups, *["defence"] * is_defended]),
        }
        label = f"{features.label}-{recipe.alignment}"
        kind, parts = replace(features.kind, has_views=True), [str(recipe.alignment)]
        upstream, code = self.for_reading(features), [function, *features.code]
        return self.job("align", label, values, upstream, code, kind, parts)

    def for_reading(self, features: Job) -> dict[str, list[Job]]:
        """What a job needs upstream to read these features, or to compute them if none are kept."""
        if self.cell.frozen:
            return {"features": [features]}
        return _with_its_upstream("features", features)

    def method(self, entry: Entry) -> Job:
        """The job that fits a method among the devices, and saves its answers."""
        settings, spec, recipe = entry.settings, entry.spec, entry.recipe
        if self.has_estimators:
            return self._among_estimators(entry)
        self._check_runs_here(entry)
        is_federated = spec.family == "federated"
        # A user's method may read the shared set, whatever its spec says.
        has_views = not is_federated and (spec.rests_on_shared_set or not entry.ref.is_ours)
        kind = Kind(
            is_frozen=self.cell.frozen,
            has_local_models=not is_federated,
            has_views=has_views,
            has_foreign_shared_set=has_views and self.cell.shared_set != self.cell.dataset,
            is_aligned=bool(recipe and recipe.alignment),
        )
        name, code, parts = spec.name.rpartition(":")[2], [spec.code], [spec.name]
        if recipe:
            name, parts = f"{recipe.teacher}-{recipe.output}", [recipe.teacher, recipe.output]
            code = list(recipe.code().values())
            spec = replace(spec, reads=recipe.reads("teacher", "output"))
        upstream = self._starting_point(entry, kind)
        if is_federated:
            values, heads = self._federated_values(entry)
            stage, parts = "federate", ["rounds"]
        else:
            values = self.values(settings, keys_read(spec, settings))
            heads = upstream["local"][0].code
            stage = "cooperate"
        if recipe and not recipe.rule and self.cell.devices > MOST_DEVICES_FOR_LOGITS:
            values, code = {**values, "rules": self.rules}, [*code, *self._code_of_rules()]
        return self.job(
            stage,
            f"{self.label}-{name}",
            {"method": asdict(entry.ref), **values},
            upstream,
            [*heads, *code],
            kind,
            parts,
        )

    def _among_estimators(self, entry: Entry) -> Job:
        """The same for members with scikit-learn models, which need no earlier job."""
        cell, settings, spec = self.cell, entry.settings, entry.spec
        if entry.ref.name not in ("solo", DEFAULT):
            raise CefiError(f"{cell.encoders} is only for {_WITH_ESTIMATORS}")
        makes_up = cell.shared_set == catalogue.MADE_UP
        has_foreign_set = not makes_up and cell.shared_set != cell.dataset
        if has_foreign_set or settings.privacy.epsilon or settings.partition.bad_peers:
            raise CefiError(
                f"{cell.encoders} takes no epsilon, no bad peers, and no other data set as its "
                "shared set"
            )
        values = {
            "method": asdict(entry.ref),
            "estimators": self.members,
            "makes_up": makes_up and spec.cooperates,
            "shared_limit": settings.split.shared_limit,
            **self.values(settings, keys_read(spec, settings)),
        }
        label, upstream = f"{self.label}-{spec.name}", {"partition": [self.partition]}
        code, kind = [estimators.BUILDER, spec.code], Kind(has_estimators=True)
        return self.job("cooperate", label, values, upstream, code, kind, [spec.name])

    def _check_runs_here(self, entry: Entry) -> None:
        cell, spec, recipe = self.cell, entry.spec, entry.recipe
        has_own_shared_set = cell.shared_set == cell.dataset
        if recipe and recipe.exclude_ood and not has_own_shared_set:
            raise CefiError("`exclude_ood` needs a shared set with the task's own classes")
        if spec.family == "federated":
            if cell.frozen or not has_own_shared_set:
                raise CefiError(f"{entry.method} needs scratch heads, and no other `shared_set`")
        elif entry.ref.is_ours:
            if spec.needs_common_encoder and not cell.frozen:
                raise CefiError(f"{spec.name} needs frozen encoders")
            if spec.shares_inputs and cell.frozen and entry.settings.defence.changes_queries:
                raise CefiError(
                    f"frozen encoders cannot encode defended inputs, so {spec.name} needs a "
                    "defence that has `covers: answers` and no `width`"
                )

    def _starting_point(self, entry: Entry, kind: Kind) -> dict[str, list[Job]]:
        """The jobs that a method's job reads, by role."""
        settings, upstream = entry.settings, {"partition": [self.partition]}
        if kind.has_local_models:
            is_common = entry.ref.is_ours and entry.spec.needs_common_encoder
            members = [self.edge_encoder] * self.cell.devices if is_common else self.members
            upstream |= _with_its_upstream("local", self.local(settings, members))
        if kind.has_views:
            upstream |= _with_its_upstream("features", self.features(settings))
        if entry.recipe and kind.is_aligned:
            upstream["align"] = [self.align(settings, entry.recipe)]
        return upstream

    def _federated_values(self, entry: Entry) -> tuple[dict[str, Any], Sequence[str]]:
        """The settings of federated training, and the heads that it trains: the server's first."""
        fed_et, keys = entry.settings.fed_et, keys_read(entry.spec, entry.settings)
        given = [fed_et.server, *fed_et.clients]
        named = [self.names.setup(head, self.cell.dataset)[0] for head in given]
        if frozen := [head for head in named if self.names.encoder(head)]:
            raise CefiError(f"{entry.method} trains heads from scratch, and not {frozen[0]!r}")
        named = named if fed_et.clients else [*named, *self.members]
        heads = self._heads(named if "fed_et.clients" in keys else named[:1])
        keys = {key for key in keys if not key.startswith("model.")} | {*head_keys(heads)}
        values = self.values(entry.settings, keys, heads)
        values["fed_et"] |= {"server": heads[0], **({"clients": heads[1:]} if heads[1:] else {})}
        return {**values, "shared_limit": entry.settings.split.shared_limit}, heads

    def answers(self, entry: Entry) -> list[Job]:
        """The job that gives an entry's answers. `centralised` has one for each origin."""
        if entry.spec.code:
            return [self.method(as_run(self.cell, entry))]
        return [self.local(entry.settings, [member], pooled=True) for member in self.members]

    @property
    def edge_encoder(self) -> str:
        return self.experiment.edge_encoder or self.members[0]

    def _code_of_rules(self) -> list[str]:
        return [registry.code("rule", rule, registry.RULES) for rule in self.rules]

    def score(self) -> Job:
        upstream = {"partition": [self.partition]}
        for index, entry in enumerate(self.cell.entries):
            upstream[f"answers_{index}"] = self.answers(entry)
        values = {"rules": self.rules, "entries": len(self.cell.entries)}
        return self.job("score", self.label, values, upstream, self._code_of_rules())
