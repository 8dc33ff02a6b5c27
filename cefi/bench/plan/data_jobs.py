"""The jobs that read, split, deal out and encode a cell's data. They train nothing."""

from typing import Any

from cefi.bench.plan.grid import Cell
from cefi.bench.plan.job import Job
from cefi.bench.plan.kind import Kind
from cefi.bench.plan.names import Names
from cefi.core import registry
from cefi.core.encoder_spec import EncoderSpec
from cefi.core.errors import CefiError
from cefi.data import catalogue
from cefi.data.spec import side_for
from cefi.methods.catalogue import values_of

UNKNOWN_SIZE = 80_000, 20_000
DISJOINT = "cefi.data.partitions.layouts:disjoint"
DISJOINT_IN_TURN = "cefi.data.partitions.layouts:disjoint_in_turn"


def partition_keys(function: str) -> list[str]:
    if not function.startswith("cefi."):
        return ["partition"]
    if function.endswith("layout"):
        return ["partition.permute_classes"]
    return ["partition.min_samples"] if function.endswith("dirichlet") else []


class DataJobs:
    def __init__(self, cell: Cell, names: Names) -> None:
        self.cell, self.names = cell, names

    def dataset(self, name: str) -> Job:
        spec = self.names.dataset(name)
        limits, where = values_of(self.cell.settings, ["data"]), {}
        encoders = [self.names.encoder(member) for member in self.cell.members]
        if isinstance(spec, catalogue.Published):
            if not spec.stand_in:  # the files' contents count, and not their folder
                where = {"data_dir": self.names.path(self.names.suite.data_dir)}
            fetch = Job("fetch", name, {"published": name}, where=where)
            reader, options, size = spec.reader, None, spec.size
            if self.names.suite.rehearse:
                limits["arguments"] = {"like": name, "size": size}
            elif spec.is_scaled:
                limits["arguments"] = {"side": side_for(encoders)}
        else:
            fetch = Job("fetch", name, {"path": spec.path and self.names.path(spec.path)})
            reader = spec.loader or "cefi.data.own:read_own"
            spec = spec.for_encoders(encoders)
            options, size = spec.model_dump(mode="json", exclude={"path"}), UNKNOWN_SIZE
        settings = {"reader": reader, "options": options, **limits}
        data = self.cell.settings.data
        size = min(size[0], data.train_limit or size[0]), min(size[1], data.test_limit or size[1])
        return Job("dataset", name, settings, {"fetch": [fetch]}, [reader], size, where=where)

    def split(self, name: str) -> Job:
        cell = self.cell
        # The limit acts later, on the features, so that sweeping it retrains no local model.
        keys = ["split.shared_fraction", "split.shared_without"]
        keys += ["split.dev_fraction"] * (cell.evaluate_on == "dev")
        if name == cell.dataset and cell.settings.split.held_out_site is not None:
            keys += ["split.held_out_site", "split.newcomer_rows"]
        settings: dict[str, Any] = {"seed": cell.seed, "evaluate_on": cell.evaluate_on}
        settings |= values_of(cell.settings, keys)
        return Job("split", f"{name}-s{cell.seed}", settings, {"dataset": [self.dataset(name)]})

    def partition(self) -> Job:
        cell = self.cell
        arguments = self.names.partition(cell.partition, cell.dataset, cell.devices)
        keys = partition_keys(arguments["function"])
        if cell.settings.partition.in_turn and arguments.get("layout") == DISJOINT:
            arguments["layout"] = DISJOINT_IN_TURN
            keys += ["partition.in_turn"]
        settings = {"arguments": arguments, "devices": cell.devices, "seed": cell.seed}
        if bad := cell.settings.partition.bad_peers:
            if bad >= cell.devices:
                raise CefiError(f"{bad} bad peers leave none of {cell.devices} devices to score")
            keys += ["partition.bad_peers", "partition.fault"]
        return Job(
            "partition",
            f"{cell.dataset}-{cell.partition}-k{cell.devices}-s{cell.seed}",
            {**settings, **values_of(cell.settings, keys)},
            {"dataset": [self.dataset(cell.dataset)], "split": [self.split(cell.dataset)]},
            [value for value in arguments.values() if isinstance(value, str)],
        )

    def encode(self, dataset: str, member: str) -> Job:
        spec = self.names.encoder(member)
        assert spec
        data = self.dataset(dataset)
        upstream = {"dataset": [data]}
        kind = Kind(
            has_weights=bool(spec.path) or spec.library in registry.HUB_LIBRARIES,
            is_published=isinstance(self.names.dataset(dataset), catalogue.Published),
        )
        if kind.has_weights:
            origin = spec.model_dump(include={"library", "model", "revision"})
            upstream["weights"] = [Job("weights", member, {"encoder": origin, "path": spec.path})]
        builder = registry.code("library", spec.library, registry.LIBRARIES)
        settings = {
            "builder": builder,
            "encoder": spec.model_dump(exclude={"stand_in"}),
            "precision": self._precision(spec),
        }
        label, code = f"{dataset}-{member}", [builder, "cefi.models.encoding:encode"]
        return Job("encode", label, settings, upstream, code, data.size, kind=kind)

    def _precision(self, spec: EncoderSpec) -> str:
        """`half` if the encoder may run in half precision, and otherwise `float32`."""
        suite = self.names.suite
        if spec.precision == "float32":
            return "float32"
        if suite.encoder_precision != "auto":
            return suite.encoder_precision
        # On a CPU, a user's builder may call numpy, which has no bfloat16.
        is_faster_on_cpu = spec.library in registry.HUB_LIBRARIES and suite.has_bf16_cpu
        return "half" if is_faster_on_cpu or suite.has_card else "float32"
