#!/usr/bin/env bash
# Checks the alert rules with promtool, and against their cases and the docs.
set -euo pipefail

RULES=packaging/monitoring/alerts.yaml
CASES=tests/fleet/alerts_cases.yaml
RUNBOOK=docs/monitoring.md

fail() {
  echo "alerts_test: $*" >&2
  exit 1
}

command -v promtool >/dev/null || fail "promtool is not on PATH"
promtool check rules --lint-fatal "$RULES" || fail "promtool refuses $RULES"
promtool test rules "$CASES" || fail "a case of $CASES fails"

# The value of a key in the rule of one alert.
field() {
  awk -v alert="$1" -v key="$2:" \
    '$2 == "alert:" { inside = $3 == alert } inside && $1 == key { print $2 }' "$RULES"
}

# A line for each expectation of the cases: the alert, and whether it fires.
expectations=$(awk '
  match($0, /alertname: [A-Za-z]+/) { alert = substr($0, RSTART + 11, RLENGTH - 11) }
  /exp_alerts:/ { print alert, (/exp_alerts: \[\]/ ? "quiet" : "firing") }' "$CASES")

mapfile -t alerts < <(awk '$2 == "alert:" { print $3 }' "$RULES")
[ "${#alerts[@]}" -gt 0 ] || fail "found no alert in $RULES"
for alert in "${alerts[@]}"; do
  for state in firing quiet; do
    grep -qx "$alert $state" <<<"$expectations" || fail "$alert has no $state case in $CASES"
  done
  grep -qx "### $alert" "$RUNBOOK" || fail "$alert has no section in $RUNBOOK"
  [ "$(field "$alert" runbook)" = "$RUNBOOK#${alert,,}" ] ||
    fail "the runbook of $alert is not $RUNBOOK#${alert,,}"
  [[ $(field "$alert" runbook_url) == *"/$RUNBOOK#${alert,,}" ]] || fail "$alert has no runbook_url for its section"
  [ -n "$(field "$alert" description)" ] || fail "$alert has no description"
  case $alert:$(field "$alert" severity) in
    BerthErrorFinding:critical | *:warning | *:info) ;;
    *) fail "only errors page, so the severity of $alert must be warning or info" ;;
  esac
done

while read -r _ section; do
  [[ " ${alerts[*]} " = *" $section "* ]] || fail "$RUNBOOK has a section for $section, which is no alert"
done < <(grep '^### Berth' "$RUNBOOK")

while read -r metric; do
  grep -qF "\`$metric\`" docs/metrics.md || fail "$metric is not in docs/metrics.md"
done < <(grep -o 'berth_[a-z0-9_]*' "$RULES" | sort -u)

echo "alerts_test: ${#alerts[@]} alerts are tested and have a runbook"
