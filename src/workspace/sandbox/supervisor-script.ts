/**
 * Runs in the sandbox, with the control folder, its own id, and the ids of supervisors that crashed as arguments.
 *
 * Reads `start ID IN OUT ERR` and `signal ID PID SIGNAL`. Writes `ready`, `started ID PID`, `exited ID CODE`,
 * `left ID CODE` (its process group lives on), `gone ID` and `signalled ID`. Its input closes when the runtime ends,
 * however that happens, and it then kills everything. Signal 0 asks whether the group is gone.
 *
 * A script has to set `__perdure_command` and define `__perdure_finish`. Each process gets a group of its own
 * and a variable by which those that leave the group are found.
 */
export const SUPERVISOR_SCRIPT = `
control=$1 self=$2
shift 2
export -n control self verb id first second third found pid round crashed code

signal_marked() {
  local found pid
  found=$(command -p grep -lsazE "^_PERDURE_$1=$2\\$" /proc/[0-9]*/environ)
  for pid in $found; do pid=\${pid#/proc/}; kill "-$3" "\${pid%/environ}"; done 2>/dev/null
  [ -n "$found" ]
}

kill_marked() {
  for round in {1..50}; do signal_marked "$1" "$2" KILL || break; done
}

# A zombie answers a signal, and in a container nobody may ever reap it.
lives() {
  kill -0 -- "-$1" 2>/dev/null || return
  [ -e /proc/self/stat ] || return 0
  # Twice, since one process may hand over to another during a look.
  for _ in 1 2; do command -p grep -qsaE "\\) [^Z] [0-9]+ $1 " /proc/[0-9]*/stat && return; done
  return 1
}

attend() {
  set -m
  trap 'kill -KILL -- "-\${pid:-$!}"; exit' HUP
  exec 4<"$2" 5>"$3" 6>"$4" 2>/dev/null
  (
    export "_PERDURE_$self=$1"
    exec -a bash "$BASH" --norc -c '. "$1"; builtin eval "$__perdure_command"; __perdure_finish' bash "$control/$1.sh"
  ) <&4 >&5 2>&6 4<&- 5>&- 6>&- &
  pid=$!
  exec 4<&- 5>&- 6>&-
  set +m
  echo "started $1 $pid"
  wait "$pid"
  code=$?
  if lives "$pid"; then
    echo "left $1 $code"
    round=0.05
    while lives "$pid"; do command -p sleep "$round" >/dev/null & wait $!; round=1; done
    echo "gone $1"
  else
    echo "exited $1 $code"
  fi
}

finish() {
  trap '' HUP INT TERM PIPE
  kill -HUP $(jobs -p) 2>/dev/null
  kill_marked "$self" '.*'
}

for crashed; do kill_marked "$crashed" '.*'; done
trap finish EXIT
set -m
echo ready
while read -r verb id first second third; do
  case $verb in
    start) (cd "$control" && attend "$id" "$first" "$second" "$third") </dev/null & ;;
    signal)
      kill "-$second" -- "-$first" 2>/dev/null
      [ "$second" = 0 ] && ! lives "$first" && echo "gone $id"
      [ "$second" = KILL ] && kill_marked "$self" "$id"
      echo "signalled $id"
      ;;
  esac
done
`;
