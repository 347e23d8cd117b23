#!/bin/sh
# enter_sandbox.sh SECCOMP_FILTER [CGROUP]... -- bwrap --seccomp 9 ...
set -e
exec 9<"$1"
shift
while [ "$1" != -- ]; do
  echo $$ >"$1/cgroup.procs"
  shift
done
shift
# The terminal sends these to bubblewrap too, which would die and take the agent along.
trap '' HUP INT QUIT
# Its own environment stays readable from inside, in spite of --clearenv, so it gets none.
exec /usr/bin/env -i "$@"
