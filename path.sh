# shellcheck shell=bash
# Source this to use the recipe's programs by hand:  . ./path.sh
# It makes .venv on first use. Set SREFUSE_PYTHON to use an environment of your own instead.

recipe=$(CDPATH='' cd "$(dirname "${BASH_SOURCE[0]:-$0}")" && pwd)
if [ -z "${SREFUSE_PYTHON:-}" ] && [ -x "$(cat "$recipe/.python" 2>/dev/null)" ]; then
  SREFUSE_PYTHON=$(cat "$recipe/.python") # srefuse init names the environment that it ran in
fi
if [ -z "${SREFUSE_PYTHON:-}" ]; then
  # A job of Kaldi's queue.pl or slurm.pl sources this file with no variable but PATH, and must not start an install.
  [[ :$PATH: == *":$recipe/utils:"* ]] || "$recipe/utils/make_venv.sh" || return
  PATH=$recipe/.venv/bin:$PATH
elif command -v "$SREFUSE_PYTHON" >/dev/null; then
  PATH=$(dirname "$(command -v "$SREFUSE_PYTHON")"):$PATH:$recipe/utils # the last entry is for such a job
else
  echo "error: SREFUSE_PYTHON names $SREFUSE_PYTHON, which is not a program" >&2
  return 2
fi
if [ -d "$recipe/steps/libs" ]; then
  export PYTHONPATH=$recipe/steps/libs${PYTHONPATH:+:$PYTHONPATH}
fi
export PATH
export LC_ALL=C PYTHONUTF8=1 # Kaldi's sort order, with names in UTF-8
