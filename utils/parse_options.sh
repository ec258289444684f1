# shellcheck shell=bash
# Sourced by run.sh. Checks its options, locks the work folder, sets $corpus and $work, and defines `stage`.

# The program prints to the terminal, and hands its variables back on descriptor 3. After --help it hands back none.
{ variables=$("${SREFUSE_PYTHON:-python3}" -P -m srefuse.cli._start $$ "$@" 3>&1 >&4 4>&-); } 4>&1

if [ -z "$variables" ]; then
  printf '\nstages:\n'
  stage() { printf '%4s  %s\n' "$1" "$2" && false; }
  goes_past_stage() { false; }
  return
fi
eval "$variables"
# shellcheck disable=SC2034
corpus=${SREFUSE_CORPUS:?} work=${SREFUSE_LOCKED:?}

# The lock belongs to this descriptor, so it lasts until the shell and every step have ended.
exec 9<>"$work/.lock"
python3 -P -m srefuse.engine.lock 9

# stage NUMBER TITLE: announce the stage and succeed, if it is among those chosen.
stage() {
  [ "$1" -ge "${SREFUSE_STAGE:?}" ] || return 1
  [ "$1" -le "${SREFUSE_STOP_STAGE:?}" ] || { stopped_early=1 && return 1; }
  echo "Stage $1: $2" || exit 2 # a closed pipe or a full disk must not read as "not chosen"
  has_run=1
}

goes_past_stage() {
  [ "$SREFUSE_STOP_STAGE" -gt "$1" ]
}

finish() {
  [ "$?" = 0 ] || return
  if [ -z "${has_run:-}" ]; then
    echo "error: run.sh has no stage $SREFUSE_STAGE; --help lists the stages" >&2
    exit 2
  fi
  # Once a run has reached its end, the shards that killed runs left behind are of no more use.
  [ -n "${stopped_early:-}" ] || rm -rf "${work:?}/.scratch"
}
trap finish EXIT
trap 'exit 130' INT
