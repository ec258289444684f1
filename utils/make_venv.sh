#!/usr/bin/env bash
# Usage: utils/make_venv.sh [EXTRA...]
# Makes .venv with the recipe's dependencies and these extras of pyproject.toml. Does nothing if it is up to date.
set -euo pipefail
CDPATH='' cd "$(dirname "$0")/.."

fail() {
  echo "error: $*" >&2
  exit 2
}

find_python() {
  local name
  if [ -n "${PYTHON:-}" ]; then set -- "$PYTHON"; else set -- python3 python3.13 python3.12 python3.11; fi
  for name in "$@"; do
    "$name" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null && echo "$name" && return
  done
  fail "srefuse needs Python 3.11 or newer: install it, or name it with PYTHON=/path/to/python3"
}

# A stamp is written last and holds the folder's path, so a failed install or a moved checkout is noticed.
stamp="$(pwd -P) $(cksum <pyproject.toml)"
for extra in base "$@"; do
  [ "$(cat ".venv/installed-$extra" 2>/dev/null)" = "$stamp" ] && [ -x .venv/bin/python3 ] && continue
  target=".[$extra]"
  if [ "$extra" = base ]; then
    target=.
    case $(cat .venv/installed-base 2>/dev/null) in
      "$(pwd -P) "*) [ -x .venv/bin/python3 ] ;; # only the dependencies have changed, unless its Python is gone
      *) false ;;
    esac || {
      python=$(find_python)
      rm -f .venv/installed-* .venv/bin/python* # venv would keep links to another Python
      "$python" -m venv .venv || fail "could not make .venv; on Debian or Ubuntu: apt install python3-venv"
    }
  fi
  echo "Installing '$target' into $PWD/.venv, which takes a minute or two" >&2
  .venv/bin/python3 -m pip install --quiet --prefer-binary --editable "$target" >.venv/install.log 2>&1 || {
    tail -n 15 .venv/install.log >&2
    fail "the install failed (see $PWD/.venv/install.log). Check the network and the disk, then run this again"
  }
  echo "$stamp" >".venv/installed-$extra"
done
