"""A job, and the folder that its settings and its upstream jobs name."""

import hashlib
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from cefi.bench.plan.kind import Kind
from cefi.core.errors import CefiError

FORMAT = 1
CACHE = "results/cache"
RECORD = "record.json"


def slug(text: str) -> str:
    return re.sub(r"[^A-Za-z0-9_.]+", "-", text).strip("-.")[:70]


def canonical(value: object) -> str:
    return json.dumps(value, sort_keys=True, separators=(",", ":"))


def check_format(record: Mapping[str, Any], folder: object) -> None:
    if record.get("format") != FORMAT:
        raise CefiError(
            f"{folder} has format {record.get('format')}, and this release reads {FORMAT}. "
            "Upgrade cefi, or delete the folder to rebuild it."
        )


@dataclass(frozen=True, eq=False)
class Job:
    """One run of a stage.

    Attributes:
        settings: all that the result depends on, besides the upstream jobs and the code.
        code: import paths that the stage resolves by name, so that their source is tracked.
        size, devices: its data set's training and test samples, and its devices, for its cost.
        where: what it is told that does not bear on its result, such as where files lie.
        kind: what its stage is told about the jobs upstream.
        parts: what it fits, for its cost: a method's name, or the names of a recipe's parts.
    """

    stage: str
    label: str
    settings: Mapping[str, Any]
    upstream: Mapping[str, Sequence["Job"]] = field(default_factory=dict)
    code: Sequence[str] = ()
    size: tuple[int, int] = (0, 0)
    devices: int = 1
    where: Mapping[str, Any] = field(default_factory=dict)
    kind: Kind = field(default_factory=Kind)
    parts: Sequence[str] = ()

    @property
    def values(self) -> dict[str, Any]:
        return {**self.settings, **self.where}

    @cached_property
    def name(self) -> str:
        identity = canonical([FORMAT, self.stage, self.settings, self.upstream_folders])
        return f"{slug(self.label) or 'job'}-{hashlib.sha256(identity.encode()).hexdigest()[:10]}"

    @property
    def folder(self) -> str:
        return f"{CACHE}/{self.stage}/{self.name}"

    @property
    def record(self) -> str:
        """The file that stands for the whole folder, since it is written last."""
        return f"{self.folder}/{RECORD}"

    @cached_property
    def upstream_folders(self) -> dict[str, list[str]]:
        return {role: [job.folder for job in jobs] for role, jobs in self.upstream.items()}

    @cached_property
    def parents(self) -> list["Job"]:
        return list({job.name: job for jobs in self.upstream.values() for job in jobs}.values())

    def lineage(self, seen: set[str]) -> Iterator["Job"]:
        """This job and all before it, upstream first, but for those whose names are in `seen`."""
        if self.name not in seen:
            seen.add(self.name)
            for parent in self.parents:
                yield from parent.lineage(seen)
            yield self
