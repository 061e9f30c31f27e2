# shellcheck shell=bash
# How a scenario states what it expects, on the guest and on the host.

fail() {
  echo "FAIL: $*"
  exit 1
}

# usage: within SECONDS WHAT COMMAND...   Waits for the command to succeed.
within() {
  local limit=$1 what=$2 began=$SECONDS
  shift 2
  until "$@" >"${LAST_OUTPUT:=/tmp/last}" 2>&1; do
    [ $((SECONDS - began)) -lt "$limit" ] || fail "not within $limit s: $what"$'\n'"$(tail -n 40 "$LAST_OUTPUT")"
    sleep 1
  done
  echo "ok: $what ($((SECONDS - began)) s)"
}

expect() { within 0 "$@"; }
not() { ! "$@"; }
