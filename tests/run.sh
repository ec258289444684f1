#!/usr/bin/env bash
# Runs the tests. Arguments go to pytest.
set -euo pipefail
cd "$(dirname "$0")/.."
[ -n "${SREFUSE_PYTHON:-}" ] || utils/make_venv.sh test
. ./path.sh
unset PYTHONDONTWRITEBYTECODE # or each of the many programs that the tests start would compile the library again
export OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1
exec python3 -m pytest --numprocesses auto --dist loadfile --no-loadscope-reorder "$@"
