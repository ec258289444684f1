# shellcheck shell=bash
# Sourced by run.sh. Sets $corpus and $work, and defines `stage`.

if [ -z "${SREFUSE_WORK:-}" ]; then
  # This checks the options, writes the work folder's configuration, takes its lock, and starts run.sh again.
  exec "${SREFUSE_PYTHON:-python3}" -P -m srefuse run "$@"
fi
# shellcheck disable=SC2034
corpus=$SREFUSE_CORPUS work=$SREFUSE_WORK
unset SREFUSE_WORK

# stage NUMBER TITLE: announce the stage and succeed, if it is among those chosen.
stage() {
  [ "$1" -ge "${SREFUSE_STAGE:?}" ] && [ "$1" -le "${SREFUSE_STOP_STAGE:?}" ] && echo "Stage $1: $2"
}

# Once a run has reached its end, the shards that killed runs left behind are of no more use.
finish() {
  if [ "$?" = 0 ] && [ "${SREFUSE_TO_THE_END:-}" = 1 ]; then rm -rf "${work:?}/.scratch"; fi
}
trap finish EXIT
trap 'exit 130' INT
