#!/usr/bin/env bash
# Installs a member as docs/network.md says, and runs the demonstration from that environment.
# pip must be able to find torch's CPU build; pytorch.org/get-started names its index.
set -euo pipefail
root=$(cd "$(dirname "$0")/../.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

python3 -m venv "$work/env"
PATH="$work/env/bin:$PATH"
pip install --quiet torch==2.13.0+cpu
pip install --quiet --requirement "$root/envs/member.txt"
pip install --quiet --no-deps "$root"
megabytes=$(du -sm "$work/env" | cut -f1)
echo "The member's environment has $(pip freeze | wc -l) packages, and $megabytes MB."
((megabytes < 1500))

cp -r "$root/examples/network" "$work" && cd "$work"
python network/demo.py
