# shellcheck shell=bash
# Source this to use the recipe's programs by hand:  . ./path.sh
# It makes .venv on first use. Set SREFUSE_PYTHON to use an environment of your own instead.

recipe=$(cd "$(dirname "${BASH_SOURCE[0]:-$0}")" && pwd)
if [ -z "${SREFUSE_PYTHON:-}" ]; then
  "$recipe/utils/make_venv.sh" || return
  PATH=$recipe/.venv/bin:$PATH
else
  PATH=$(dirname "$SREFUSE_PYTHON"):$PATH
fi
if [ -d "$recipe/steps/libs" ]; then
  export PYTHONPATH=$recipe/steps/libs
fi
export PATH
export LC_ALL=C PYTHONUTF8=1 # Kaldi's sort order, with names in UTF-8
