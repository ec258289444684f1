# shellcheck shell=bash
# Sourced by run.sh. Sets $corpus and $work, and defines `stage`.

if [ -z "${SREFUSE_WORK:-}" ]; then
  # This checks the options, writes the work folder's configuration, takes its lock, and starts run.sh again.
  exec python3 -m srefuse run "$@"
fi
# shellcheck disable=SC2034
corpus=$SREFUSE_CORPUS work=$SREFUSE_WORK
unset SREFUSE_WORK

# stage NUMBER TITLE: announce the stage and succeed, if it is among those chosen.
stage() {
  [ "$1" -ge "${SREFUSE_STAGE:?}" ] && [ "$1" -le "${SREFUSE_STOP_STAGE:?}" ] && echo "Stage $1: $2"
}
