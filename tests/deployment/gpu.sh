#!/usr/bin/env bash
# On a GPU: replayed against eager training, the library, and the quick suite twice. Needs no network or data.
set -euo pipefail
root=$(cd "$(dirname "$0")/../.." && pwd)
python=${1:-python3}
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

cd "$root"
PYTHONPATH=tests "$python" -m deployment.steps
PYTHONPATH=tests "$python" -m deployment.on_card
for run in first second; do
    "$python" -m snakemake results/quick/metrics.csv --directory "$work/$run" --cores all \
        --scheduler greedy --quiet all --config device=cuda
done
cmp "$work"/{first,second}/results/quick/metrics.csv
echo "Replayed weights equal eager ones, and two runs of the quick suite gave the same metrics."
