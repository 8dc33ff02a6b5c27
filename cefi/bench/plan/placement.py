"""The keys of a suite that say where and how its jobs run. Only precision bears on a job's key."""

import os
from typing import Annotated, Literal

from pydantic import Field

from cefi.core.cards import cpu_has_bf16, have_bf16, have_card
from cefi.core.settings import Count, Group

# Set by the process that submits a run, so that nodes with and without cards find the same jobs.
ON_CLUSTER = "CEFI_ON_CLUSTER"


class Placement(Group):
    """docs/running.md describes each key."""

    device: Literal["auto", "cpu", "cuda"] = "auto"
    threads: Count = 1
    jobs_per_gpu: Count | None = None
    cuda_graphs: bool = True
    keep_features: bool = True
    request_gpus: Annotated[int, Field(ge=0)] | None = None
    max_minutes: Count = 24 * 60

    @property
    def has_bf16(self) -> bool:
        """Whether its training jobs will have a card that computes in bfloat16."""
        return self.has_card and (bool(os.environ.get(ON_CLUSTER)) or have_bf16())

    @property
    def has_card(self) -> bool:
        """Whether its encoding jobs will have a card of any kind."""
        if self.device == "cpu":
            return False
        if os.environ.get(ON_CLUSTER):
            return self.request_gpus != 0
        return self.device == "cuda" or have_card()

    @property
    def has_bf16_cpu(self) -> bool:
        """Whether its jobs will have a CPU that computes in bfloat16. A cluster's are not known."""
        return not os.environ.get(ON_CLUSTER) and cpu_has_bf16()
