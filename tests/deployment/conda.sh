#!/usr/bin/env bash
# Runs the quick suite as a user with only Snakemake and conda would, from a copy of the checkout.
set -euo pipefail
root=$(cd "$(dirname "$0")/../.." && pwd)
command -v conda >/dev/null || { echo "This check needs conda 24.7.1 or later on PATH." >&2; exit 1; }
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

python3 -m venv "$work/env"
"$work/env/bin/pip" install --quiet --constraint "$root/constraints.txt" snakemake
mkdir "$work/clone"
cp -r "$root"/{Snakefile,cefi,config,envs,profiles,workflow} "$work/clone"
cd "$work/clone"
"$work/env/bin/snakemake" --cores all --use-conda "$@"
test -s reports/quick/index.html
echo "The quick suite runs under conda."
