"""python -m benchmarks [NAME ...] [--data-dir DIR]"""

import argparse
from pathlib import Path

import torch
from threadpoolctl import threadpool_limits

from benchmarks import (
    distance,
    encoding,
    memory,
    network,
    queries,
)
from cefi.bench.workflow.provenance import describe
from cefi.core.hardware import choose

BENCHMARKS = {
    "encoding": encoding.half_against_float32,
    "memory": memory.largest_jobs,
    "query": queries.one_row,
    "network": network.against_one_process,
    "network_secrecy": network.cost_of_secrecy,
    "network_memory": network.many_queries,
    "network_members": network.many_members,
    "network_distance": distance.computed_times,
}

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("names", nargs="*", metavar="NAME", help=f"of {', '.join(BENCHMARKS)}")
parser.add_argument("--data-dir", type=Path, default=Path("data"), help="for CIFAR-10")
args = parser.parse_args()
if unknown := set(args.names) - set(BENCHMARKS):
    parser.error(f"unknown benchmark {min(unknown)!r}")

torch.set_num_threads(1)
threadpool_limits(1)
choose("cpu", 1)
print(describe(threads=1))
for name in args.names or BENCHMARKS:
    for line in BENCHMARKS[name](args.data_dir):
        print(f"{name}: {line}", flush=True)
