# shellcheck shell=bash
# Sourced by run.sh. Checks its options, locks the work folder, sets $corpus and $work, and defines `stage` and `step`.

# One Python checks the options, and then stays to hold the lock and start the steps. It reads requests on descriptor 7,
# and replies on 8. Every program that the shell starts inherits 7, which keeps that Python alive if the shell is killed.
pipes=$(mktemp -d)
mkfifo "$pipes/requests" "$pipes/replies"
(
  trap - INT QUIT # which a background job would ignore
  exec "${SREFUSE_PYTHON:-python3}" -P -m srefuse.cli._start $$ "$@" 7<"$pipes/requests" 8>"$pipes/replies"
) <&0 &
starter=$!
exec 7<>"$pipes/requests" 8<"$pipes/replies" # 7 is open both ways, so that a write to it never kills the shell
rm -r "$pipes"

if ! IFS= read -r -d '' variables <&8; then
  wait "$starter" # which ends the run, unless the option was --help
  printf '\nstages:\n'
  stage() { printf '%4s  %s\n' "$1" "$2" && false; }
  goes_past_stage() { false; }
  return
fi
eval "$variables"
disown "$starter" # or a plain `wait` in a stage would never return
# shellcheck disable=SC2034
corpus=${SREFUSE_CORPUS:?} work=${SREFUSE_LOCKED:?}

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

inheritance() {
  pwd && umask && ulimit -a && export -p
}
starters_inheritance=$(inheritance)

# Whether a fork of the starter has what a child of this shell would have. Only Linux has /proc, and a safe fork.
starter_will_do() {
  local descriptor
  for descriptor in 0 1 2; do
    [ "/proc/$$/fd/$descriptor" -ef "/proc/$starter/fd/$descriptor" ] || return
  done
  [ "$BASH_SUBSHELL" = 0 ] && [ "$(inheritance)" = "$starters_inheritance" ]
}

# step PROGRAM ARGUMENT...: run a Python program. It does what the same line without `step` does, but starts sooner.
step() {
  local status
  starter_will_do || { "$@"; return; }
  is_in_step=1
  printf '%s\0' "$#" "$@" >&7
  IFS= read -r -d '' status <&8 || { echo "error: the process that starts the steps was killed" >&2 && status=137; }
  is_in_step=
  return "$status"
}

finish() {
  local status=$?
  if [ "$status" = 0 ] && [ -z "${is_in_step:-}" ]; then
    if [ -z "${has_run:-}" ]; then
      echo "error: run.sh has no stage $SREFUSE_STAGE; --help lists the stages" >&2
      status=2
    elif [ -z "${stopped_early:-}" ]; then
      rm -rf "${work:?}/.scratch" # the shards that killed runs left behind are of no more use
    fi
  fi
  # A shell that is terminated in a step must not wait, as that step stops only when it finds the shell gone.
  [ -z "${is_in_step:-}" ] || return
  printf '0\0' >&7
  while kill -0 "$starter" 2>/dev/null; do sleep 0.005; done
  exit "$status"
}
trap finish EXIT
trap 'is_in_step= && exit 130' INT
