"""What a stage is handed: its settings, its folder, and the folders upstream of it."""

import hashlib
import shutil
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cefi.bench.plan.job import RECORD, check_format
from cefi.bench.plan.kind import Kind
from cefi.core.errors import CefiError
from cefi.core.storage import Array, read_array, read_json
from cefi.methods.catalogue import Settings

if TYPE_CHECKING:
    import torch

Record = dict[str, Any]
OFF_IF_ABSENT = {"augment", "defence", "privacy"}


def read_record(folder: Path) -> Record:
    record: Record = read_json(folder / RECORD)
    check_format(record, folder)
    return record


def settings_of(values: dict[str, Any]) -> Settings:
    """A job's settings. Those that its key lacks are left out, so that reading one is an error."""
    keyed = {name: group for name, group in values.items() if name in Settings.model_fields}
    settings, groups = Settings.model_validate(keyed), {}
    for name in Settings.model_fields.keys() - OFF_IF_ABSENT:
        groups[name] = group = getattr(settings, name).model_copy()
        for key in type(group).model_fields.keys() - keyed.get(name, {}).keys():
            del vars(group)[key]
    return settings.model_copy(update=groups)


class Task:
    def __init__(self, description: Record, device: str = "cpu", jobs_per_gpu: int = 1) -> None:
        self.description = description
        self.values: dict[str, Any] = description["settings"]
        self.settings = settings_of(self.values)
        self.kind = Kind(**description.get("kind", {}))
        self.seed: int = self.values.get("seed", 0)
        self.folder = Path(description["folder"])
        self.scratch_root = self.folder / "unfinished"
        self._placement = (device, jobs_per_gpu)

    def all(self, role: str) -> list[Path]:
        return [Path(folder) for folder in self.description["upstream"].get(role, [])]

    def one(self, role: str) -> Path:
        if not self.all(role):
            raise CefiError(f"the job {self.folder} is not given the result of a `{role}` job")
        return self.all(role)[0]

    def record(self, role: str) -> Record:
        return read_record(self.one(role))

    def array(self, role: str, name: str) -> Array:
        return read_array(self.one(role) / "arrays.npz", name)

    @cached_property
    def made_from(self) -> Record:
        """What the result depends on besides its settings: the code, and the upstream results."""
        folders = {folder for role in self.description["upstream"].values() for folder in role}
        stamps = {folder: read_record(Path(folder)).get("stamp") for folder in sorted(folders)}
        return {"code": self.description["code"], "upstream": stamps}

    @cached_property
    def scratch(self) -> Path:
        """A folder for checkpoints. It outlives a kill, but not a change of code or of inputs."""
        scratch = self.scratch_root / hashlib.sha256(repr(self.made_from).encode()).hexdigest()[:12]
        if not scratch.exists():
            shutil.rmtree(self.scratch_root, ignore_errors=True)
            scratch.mkdir(parents=True)
        return scratch

    @cached_property
    def processor(self) -> "torch.device":
        from cefi.core.hardware import check_bf16, choose

        processor = choose(*self._placement)
        groups = (values for values in self.values.values() if isinstance(values, dict))
        if any(group.get("precision") == "bf16" for group in groups):
            check_bf16(processor)  # or its result would be cached as what it is not
        return processor

    def tensor(self, array: Array) -> "torch.Tensor":
        import torch

        return torch.from_numpy(array).to(self.processor)
