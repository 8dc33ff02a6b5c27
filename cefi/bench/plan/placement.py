"""The keys of a suite that say where its jobs run. None is part of a job's identity."""

from typing import Annotated, Literal

from pydantic import Field

from cefi.core.settings import Count, Group


class Placement(Group):
    """docs/running.md describes each key."""

    device: Literal["auto", "cpu", "cuda"] = "auto"
    threads: Count = 1
    jobs_per_gpu: Count | None = None
    cuda_graphs: bool = True
    request_gpus: Annotated[int, Field(ge=0)] | None = None
