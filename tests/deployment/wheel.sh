#!/usr/bin/env bash
# Builds the wheel and runs it on a user's table, in a folder away from the checkout.
set -euo pipefail
root=$(cd "$(dirname "$0")/../.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

"$root/.venv/bin/python" -m build --outdir "$work/dist" "$root" >"$work/build.log"
# The dependencies are borrowed from .venv. Its editable cefi is not, since .pth files do not nest.
"$root/.venv/bin/python" -m venv "$work/env"
purelib='import sysconfig; print(sysconfig.get_path("purelib"))'
"$work/env/bin/pip" install --quiet --no-deps "$work"/dist/*.whl
"$root/.venv/bin/python" -c "$purelib" >"$("$work/env/bin/python" -c "$purelib")/borrowed.pth"

mkdir "$work/empty folder" && cd "$work/empty folder"
PATH="$work/env/bin:$PATH"
python -c 'import cefi, sys; assert cefi.__file__.startswith(sys.prefix), cefi.__file__'
cefi list >/dev/null
cefi run --dry-run --quiet all
cefi init mine && cefi run mine/suite.yaml --dry-run --quiet all
python -c 'from sklearn.datasets import load_wine; load_wine(as_frame=True).frame.to_csv("wine.csv")'
cefi run --data wine.csv --label target --out "my results" --quiet all
test -s "my results/reports/wine/index.html"
grep -q cefi_plus "my results/results/wine/metrics.csv"
echo "The wheel works."
