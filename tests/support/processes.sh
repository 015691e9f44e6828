# shellcheck shell=bash
# Background processes that end with the script that sources this, and its progress messages.

scratch=$(mktemp -d)
started=()

step() {
  printf '\n== %s (at %s s)\n' "$*" "$SECONDS"
}

fail() {
  echo "$*" >&2
  exit 1
}

# start NAME COMMAND...: runs it in a process group of its own, whose id is left in $!.
start() {
  local name=$1
  shift
  set -m
  "$@" </dev/null >"$scratch/$name.log" 2>&1 &
  set +m
  started+=("$!")
}

# finish NAME PID: waits for a started command, and fails if it did.
finish() {
  wait "$2" || fail "$1 failed."
  forget "$@"
}

# report NAME PID: waits for a started command, prints all that it wrote, and returns its status.
report() {
  local status=0
  wait "$2" || status=$?
  step "$1"
  cat "$scratch/$1.log"
  forget "$@"
  return "$status"
}

forget() {
  local pid running=()
  rm "$scratch/$1.log"
  # Its id may be given to another process now.
  for pid in "${started[@]}"; do
    [[ $pid == "$2" ]] || running+=("$pid")
  done
  started=(${running[@]+"${running[@]}"})
}

# await_url NAME URL [SECONDS]: waits until the server that was started last answers.
await_url() {
  local limit=${3:-60}
  local deadline=$((SECONDS + limit))
  until curl --silent --fail --max-time "$limit" --output /dev/null "$2"; do
    kill -0 "$!" 2>/dev/null || fail "$1 exited."
    ((SECONDS < deadline)) || fail "$1 did not answer at $2 within $limit s."
    sleep 0.2
  done
}

free_port() {
  python3 -c 'import socket; print(socket.create_server(("127.0.0.1", 0)).getsockname()[1])'
}

stop_started() {
  local status=$? pid log
  for pid in ${started[@]+"${started[@]}"}; do
    kill -- "-$pid" 2>/dev/null || true
    wait "$pid" 2>/dev/null || true
  done
  for log in "$scratch"/*.log; do
    if [[ $status -ne 0 && -s $log ]]; then
      step "the end of ${log##*/}" >&2
      tail -n 60 "$log" >&2
    fi
  done
  rm -rf "$scratch"
}

trap stop_started EXIT
trap 'exit 130' INT
trap 'exit 143' TERM
