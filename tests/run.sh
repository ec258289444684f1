#!/usr/bin/env bash
# Runs the tests. Arguments go to pytest.
set -euo pipefail
cd "$(dirname "$0")/.."
[ -n "${SREFUSE_PYTHON:-}" ] || utils/make_venv.sh test
. ./path.sh
unset PYTHONDONTWRITEBYTECODE # or each of the many programs that the tests start would compile the library again
export OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1
workers=$(($(getconf _NPROCESSORS_ONLN) + 1)) # one more, for the time that tests wait on the disk and on Slurm
exec python3 -m pytest --numprocesses "$workers" --dist loadfile --no-loadscope-reorder "$@"
