# shellcheck shell=bash
# Assertions for the scripts beside it, which set WORK to a folder of their own.

fail() {
  echo "FAIL: $*" >&2
  exit 1
}

# usage: within SECONDS WHAT COMMAND...
within() {
  local deadline=$((SECONDS + $1)) what=$2
  shift 2
  until "$@" >"$WORK/last" 2>&1; do
    [ "$SECONDS" -lt "$deadline" ] || fail "$what"$'\n'"$(cat "$WORK/last")"
    sleep 0.2
  done
  echo "ok: $what"
}
expect() { within 0 "$@"; }

# usage: fails_with TEXT COMMAND...
fails_with() {
  local output
  ! output=$("${@:2}" 2>&1) || { echo "it succeeded" && return 1; }
  echo "$output"
  grep -qF -- "$1" <<<"$output"
}
