#!/usr/bin/env bash
# Stands in for Kaldi's run.pl, whose convention it follows: [--OPTION VALUE]... JOB=1:N LOG COMMAND...
# The words become one line for bash, in double quotes if they hold a space, with the job's number for every JOB.
# As with queue.pl, a job inherits PATH alone (and here the tests' faults), and sources path.sh.
while [ "${1#--}" != "$1" ]; do shift 2; done
range=${1#JOB=} log=$2 line='' pids='' status=0
shift 2
for word in "$@"; do
  case $word in *' '*) line="$line \"$word\"" ;; *) line="$line $word" ;; esac
done
for job in $(seq "${range%:*}" "${range#*:}"); do
  env -i PATH="$PATH" FAULT="$FAULT" FAULT_LOG="$FAULT_LOG" \
    bash -c ". '$RECIPE_FOLDER/path.sh'; ${line//JOB/$job}" >"${log//JOB/$job}" 2>&1 &
  pids="$pids $!"
done
for pid in $pids; do wait "$pid" || status=1; done
exit $status
