#!/usr/bin/env bash
# Runs every query of the dashboard against a Prometheus that scrapes the demo, and requires data.
# One Prometheus labels its targets as the chart's PodMonitor does; the other knows only `instance`.
set -euo pipefail

BERTH=${BERTH:-build/berth}
DASHBOARD=packaging/monitoring/dashboard.json
DEADLINE=$((SECONDS + 60))

fail() {
  echo "dashboard_test: $*" >&2
  exit 1
}

for tool in "$BERTH" prometheus curl jq; do
  command -v "$tool" >/dev/null || fail "$tool is missing"
done

work=$(mktemp -d)
started=()
clean_up() {
  local status=$?
  if [ "${#started[@]}" -gt 0 ]; then
    [ "$status" -eq 0 ] || tail -n 3 "$work"/*.log >&2 || true
    kill "${started[@]}" 2>/dev/null || true
    wait
  fi
  rm -rf "$work"
}
trap clean_up EXIT

# Polls a command until it works.
await() {
  local what=$1 pid
  shift
  until "$@" >/dev/null 2>&1; do
    for pid in "${started[@]}"; do
      kill -0 "$pid" 2>/dev/null || fail "a server ended before $what"
    done
    [ "$SECONDS" -lt "$DEADLINE" ] || fail "timed out before $what"
    sleep 0.2
  done
}

# Prints the address that follows a pattern in a log, once it is there.
address_in() {
  await "$1.log had an address" grep -E "$2" "$work/$1.log"
  grep -m 1 -E "$2" "$work/$1.log" | grep -oE '127\.0\.0\.1:[0-9]+'
}

# The demo stands for each of the targets, whose labels are the arguments.
start_prometheus() {
  local name=$1 labels
  shift
  {
    cat <<YAML
global: {scrape_interval: 1s, evaluation_interval: 1s}
rule_files: ["$PWD/packaging/monitoring/alerts.yaml"]
scrape_configs:
  - job_name: berth
    honor_labels: true
    static_configs:
YAML
    for labels in "$@"; do echo "      - {targets: ['$demo'], labels: {$labels}}"; done
  } >"$work/$name.yaml"
  prometheus --config.file "$work/$name.yaml" --storage.tsdb.path "$work/$name.data" \
    --web.listen-address 127.0.0.1:0 >"$work/$name.log" 2>&1 &
  started+=($!)
}

api() {
  local path=$1
  shift
  curl -sS --noproxy '*' --max-time 10 --get "http://$prometheus/api/v1/$path" "$@"
}
instant() { api query --data-urlencode "query=$1"; }
has_data() { instant "$1" | jq -e '.data.result | length > 0'; }

# The dashboard's variables, replaced in a text as Grafana would replace them.
declare -A values
expand() {
  local text=$1
  while [[ $text =~ \$([a-z_]+) ]]; do
    [ -n "${values[${BASH_REMATCH[1]}]:-}" ] || fail "${BASH_REMATCH[0]} is not set in: $1"
    text=${text/"${BASH_REMATCH[0]}"/${values[${BASH_REMATCH[1]}]}}
  done
  echo "$text"
}

# Prints the choices of a variable, given its query and its regex.
choices() {
  if [[ $1 =~ ^label_values\((.+),\ ([a-z_]+)\)$ ]]; then
    api "label/${BASH_REMATCH[2]}/values" --data-urlencode "match[]=${BASH_REMATCH[1]}" | jq -r '.data[]?'
  elif [[ $1 =~ ^query_result\((.+)\)$ ]]; then
    instant "${BASH_REMATCH[1]}" | jq -r --arg regex "$2" '.data.result[]?.metric
      | to_entries | map("\(.key)=\"\(.value)\"") | join(", ") | match($regex[1:-1]).captures[0].string'
  else
    fail "cannot run the variable's query $1"
  fi
}

check_variables() {
  local name query regex found
  values=([__rate_interval]=1m)
  while IFS=$'\t' read -r name query regex; do
    query=$(expand "$query")
    found=$(choices "$query" "$regex")
    [ -n "$found" ] || fail "$fleet: the variable $name has no choices: $query"
    values[$name]=${found%%$'\n'*}
  done < <(jq -r '.templating.list[] | select(.type == "query") | [.name, .query, .regex] | join("\t")' "$DASHBOARD")
  [ "${values[node]:-}" = "$1" ] || fail "$fleet: the first node is '${values[node]:-}', not $1"
}

check_panels() {
  local title kind query legend reply fault count=0
  while IFS=$'\t' read -r title kind query legend; do
    # A fallback would give data whatever is wrong with the rest.
    query=$(expand "${query% or vector(0)}")
    if [ "$kind" = instant ]; then
      reply=$(instant "$query")
    else
      reply=$(api query_range --data-urlencode "query=$query" \
        -d "start=$((EPOCHSECONDS - 10))&end=$((EPOCHSECONDS + 1))&step=1")
    fi
    fault=$(jq -r --arg query "$query" --arg legend "$legend" '
      # The labels that name the lines of a graph, or that an outermost "by" makes columns of.
      [($legend | scan("{{([a-z_]+)}}")[]), ($query | scan("^[a-z]+ by [(]([^)]+)")[] | split(", ")[])]
        as $labels
      # These two are empty unless Berth places containers, which it does not in the demo.
      | ($labels - ["policy", "channel"] - [.data.result[]?.metric | keys[]]) as $missing
      | if .status != "success" then .error
        elif [.data.result[] | (.value // .values[])[1] | select(test("^-?[0-9]"))] == [] then "no data"
        elif $missing != [] then "no label \($missing[0])"
        else empty end' <<<"$reply")
    [ -z "$fault" ] || fail "$fleet: panel '$title': $fault: $query"
    count=$((count + 1))
  done < <(jq -r '.. | objects | select(.targets) | .title as $title | .targets[]
    | [$title, if .instant then "instant" else "range" end, .expr, .legendFormat] | join("\t")' "$DASHBOARD")
  [ "$count" -gt 0 ] || fail "found no query in $DASHBOARD"
  echo "dashboard_test: $fleet: $count queries have data"
}

# A figure at the top must count each node once, and the rules must name it as the dashboard does.
check_nodes() {
  local query
  query=$(expand "$(jq -r '.panels[] | select(.title == "Nodes").targets[0].expr' "$DASHBOARD")")
  has_data "($query) == 2" >/dev/null || fail "$fleet: the panel 'Nodes' does not count 2"
  await "$fleet had an alert for the demo's error" has_data \
    "$(expand "ALERTS{alertname='BerthErrorFinding', \$node_label='\$node', pod=''}")"
}

jq empty "$DASHBOARD" || fail "$DASHBOARD is not JSON"
jq -e '[.. | objects | select(.targets or .type == "query") | .datasource.uid] | unique == ["${datasource}"]' \
  "$DASHBOARD" >/dev/null || fail "a panel or variable does not use the datasource variable"
jq -e '.panels | .[[.[].title] | index("Node $node"):] | all(.[].targets[]?.expr; contains("$node_label=\"$node\""))' \
  "$DASHBOARD" >/dev/null || fail "a panel below the fleet's does not select the node"

# Enforcing beside the demo's static kubelet is refused, which gives the panels an error to show.
echo '{mode: enforce, policies: [{policy: closest}], noise_interval: 1s}' >"$work/config.yaml"
TMPDIR=$work "$BERTH" demo --listen 127.0.0.1:0 --config "$work/config.yaml" >"$work/demo.log" 2>&1 &
started+=($!)
demo=$(address_in demo 'curl http://.*/metrics')

# Node a has two agents, as it seems to for a moment in an upgrade.
agent='namespace: berth, container: berth'
start_prometheus chart "node: a, instance: old, pod: berth-1, $agent" \
  "node: a, instance: new, pod: berth-2, $agent" "node: b, instance: other, pod: berth-3, $agent"
start_prometheus systemd "instance: 'a:9478'" "instance: 'b:9478'"

for fleet in chart systemd; do
  prometheus=$(address_in "$fleet" 'msg="Listening on"')
  # A rate takes two samples.
  await "$fleet had scraped the demo" has_data \
    'count(count_over_time(berth_findings{severity="error"}[1m]) > 2) == count(up)'
  await "the demo had measured its noise" has_data berth_container_noise_wait_ratio
  check_variables "$([ "$fleet" = chart ] && echo a || echo a:9478)"
  check_panels
  check_nodes
done
