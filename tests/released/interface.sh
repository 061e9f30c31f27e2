#!/usr/bin/env bash
# Holds a binary, the chart and the list of metrics to the interface of the released version.
# usage: interface.sh check BERTH [TOPIC...]   exit 1 if anything was removed, renamed or changed
#        interface.sh record BERTH             rewrite the goldens, from the released binary
#        interface.sh self-test BERTH          show that a removal fails and an addition passes
#
# Every output is turned into facts, such as "this pod's container has cpus=2-3". A check wants each
# recorded fact to be there still, and ignores the new ones. In a golden file, a line is a subject
# and then its facts, with tabs between.
set -euo pipefail
export LC_ALL=C

RELEASED=0184512
HERE=tests/released
INPUTS=$HERE/inputs
GOLDEN=tests/data/released/golden
CORRECTED=tests/data/released/corrected.tsv
SNAPSHOT=tests/data/released/snapshot
NODES=tests/data/nodes
CHART=packaging/helm/berth
METRICS=docs/metrics.md
# The first four need no agent, and the demo's pods come and go while they are gathered.
TOPICS=(nodes snapshot commands sources agent rpc)

fail() {
  echo "interface: $*" >&2
  exit 1
}

if [ $# -lt 2 ] || [[ ! $1 =~ ^(check|record|self-test)$ ]]; then
  sed -n '3,5s/^# //p' "$0" >&2
  exit 2
fi
ACTION=$1
[ -x "$2" ] || fail "$2 is not a program"
BERTH=$(realpath "$2")
[ -d "$HERE" ] || fail "run this from the project's root"

WORK=$(mktemp -d)
CHILDREN=()
clean_up() {
  [ "${#CHILDREN[@]}" = 0 ] || kill "${CHILDREN[@]}" 2>/dev/null || true
  wait
  rm -rf "$WORK"
}
trap clean_up EXIT
mkdir "$WORK/facts" "$WORK/empty"
# The settings of a Berth that is installed on this machine must not reach the answers.
unset "${!BERTH_@}"
echo '{}' >"$WORK/config.yaml"
export BERTH_CONFIG=$WORK/config.yaml

# --- From outputs to facts

# usage: answer MODE CASE COMMAND...    facts.jq has the modes
answer() {
  local status=0 output
  output=$(timeout 60 "${@:3}" 2>/dev/null) || status=$?
  [ "$1" != exit ] || output=
  printf '\x1e%s\t%s\t%s\n%s' "$2" "$1" "$status" "$output"
}
# One jq reads many answers, since it is slower to start than Berth is.
to_facts() { jq --raw-input --slurp --raw-output --from-file "$HERE/facts.jq"; }

fold_facts() {
  awk -F'\t' '$1 != subject { printf "%s%s", (NR > 1 ? "\n" : ""), subject = $1 }
              { printf "\t%s", $2 } END { print "" }' "$1"
}
unfold_facts() { awk -F'\t' '{ for (i = 2; i <= NF; i++) print $1 "\t" $i }' "$1" | sort -u; }

# --- Topics that need no agent

# usage: ask COMMAND ARGUMENT...    of the snapshot in $folder, which is called $node
ask() {
  local words="$*"
  words=${words//$INPUTS\//}
  answer values "$node: ${words//$NODES\//}" "$BERTH" "$@" --from "$folder" -o json
}

gather_nodes() {
  local node folder
  for node in busy defaults drifted empty unaligned; do
    folder=$NODES/$node
    ask status
    ask check
    ask topology
    ask profiles "$INPUTS/profiles.yaml"
    ask plan "$INPUTS/lab-pods.yaml"
    ask explain ml/trainer-labnode
    ask whois --cpu 2
    ask whois --device 0000:41:00.0
  done
  node=unaligned folder=$NODES/unaligned
  ask explain net/wide-labnode
  node=empty folder=$NODES/empty
  ask plan "$NODES/busy/pods.yaml"
  ask plan "$INPUTS/lab-pods.yaml" --compare --policy closest
  ask plan "$INPUTS/lab-pods.yaml" --topology-manager-policy single-numa-node \
    --cpu-manager-policy-options full-pcpus-only=true --kubelet-version 1.34
}

gather_snapshot() {
  local node=snapshot folder=$SNAPSHOT
  ask status --export-labels app
  ask check
  ask check --config "$INPUTS/config.yaml"
  ask topology
  ask profiles "$INPUTS/profiles.yaml"
  ask profiles "$INPUTS/nim-manifest.yaml"
  ask profiles --config "$INPUTS/config.yaml"
  ask plan "$INPUTS/demo-pods.yaml"
  ask plan "$INPUTS/demo-pods.yaml" --config "$INPUTS/config.yaml" --node-labels pool=training
  ask plan "$INPUTS/demo-pods.yaml" --config "$INPUTS/config.yaml" --node-labels pool=mixed
  ask explain ml/finetune
  ask whois --pod-uid de300000-0000-4000-8000-000000000003
  ask whois --container-id c00000030000
  ask whois --cpu 0

  # A bad answer exits with 1.
  ask explain ml/absent
  ask whois --cpu 9999
  ask whois --device absent
  ask profiles "$INPUTS/profiles-none-fit.yaml"
  # No answer exits with 2.
  ask explain no-namespace
  ask whois
  ask whois --pid 1
  ask whois --cpu 0 --device card0
  ask profiles
  ask profiles absent.yaml
  ask plan absent.yaml
  ask plan "$INPUTS/profiles.yaml"
  ask plan "$INPUTS/demo-pods.yaml" --compare
  ask plan "$INPUTS/demo-pods.yaml" --policy absent

  answer exit "snapshot: plan -" "$BERTH" plan - --from "$folder" <"$INPUTS/demo-pods.yaml"
  answer exit "snapshot: profiles -" "$BERTH" profiles - --from "$folder" <"$INPUTS/profiles.yaml"
  answer exit "snapshot: status -o html" "$BERTH" status -o html --from "$folder"
  for node in status check topology; do
    answer exit "snapshot: $node as a table" "$BERTH" "$node" --output table --from "$folder"
  done
}

# usage: help_facts COMMAND...    also for the commands below it
help_facts() {
  local inner
  # A description begins after two spaces, or on the next line.
  { "$BERTH" "$@" --help || true; } | awk -v subject="help: berth${*:+ $*}" '
    function fact(text) { print subject "\t" text }
    /^[^ ]/ { section = tolower($1) }
    !/^  [a-zA-Z-]/ && !/^    -/ || $1 ~ /:$/ { next }
    section ~ /^subcommands/ { fact("command " $1); next }
    {
      usage = substr($0, index($0, $1))
      sub(/  .*/, "", usage)
      count = split($1, names, ",")
      for (i = 1; i <= count; i++) fact((section ~ /^positionals/ ? "argument " : "flag ") names[i])
      if (match(usage, /\{[^}]*\}/)) choices = substr(usage, RSTART + 1, RLENGTH - 2)
      else choices = $2 ~ /\|/ ? $2 : ""
      for (i = split(choices, choice, /[,|]/); i > 0; i--) fact(names[count] " takes " choice[i])
    }' | tee "$WORK/help-$#"
  while read -r inner; do
    help_facts "$@" "$inner"
  done < <(awk -F'\tcommand ' 'NF == 2 { print $2 }' "$WORK/help-$#")
}

command_answers() {
  local what
  # With sources of its own, Berth leaves this machine's agent, kubelet and runtime alone.
  local nowhere=(--host-root "$WORK/empty" --topology "$SNAPSHOT/topology.xml"
    --kubelet-socket "$WORK/absent" --runtime-socket none --state-dir "$WORK/empty")
  answer exit "no command" "$BERTH"
  answer exit "unknown command" "$BERTH" absent
  answer exit "unknown flag" "$BERTH" status --from "$SNAPSHOT" --absent
  answer exit "unknown form" "$BERTH" status --from "$SNAPSHOT" -o absent
  answer exit --help "$BERTH" --help
  answer exit --version "$BERTH" --version
  for what in man bash zsh fish config absent; do
    answer exit "generate $what" "$BERTH" generate "$what"
  done
  for what in status check topology; do
    answer exit "$what of no snapshot" "$BERTH" "$what" --from "$WORK/empty"
    answer exit "$what with no kubelet" "$BERTH" "$what" "${nowhere[@]}"
  done
  answer exit "snapshot with no kubelet" "$BERTH" snapshot "$WORK/unwritten" "${nowhere[@]}"
  for what in history watch; do
    answer exit "$what with no agent" "$BERTH" "$what" --socket "$WORK/absent"
  done
  for what in config.yaml config-mistaken.yaml config-dead-rule.yaml absent.yaml; do
    answer exit "config check $what" "$BERTH" config check "$INPUTS/$what"
  done
  for what in 2s soon; do
    answer exit "BERTH_POLL_INTERVAL=$what" env "BERTH_POLL_INTERVAL=$what" "$BERTH" status --from "$SNAPSHOT"
  done
  "$BERTH" generate config | sed 's/^#\([a-z_]*: \)/\1/' >"$WORK/defaults.yaml" || true
  answer exit "config check of the defaults" "$BERTH" config check "$WORK/defaults.yaml"
}

facts_nodes() { gather_nodes | to_facts; }
facts_snapshot() { gather_snapshot | to_facts; }
facts_commands() {
  command_answers | to_facts
  help_facts
  sed -n 's/^\([a-z_]*\): \(.*\)/setting \1\tdefault=\2/p' "$WORK/defaults.yaml"
  "$BERTH" --version | sed -n 's/^berth [0-9][^ ]* (.*)$/--version\tberth VERSION (COMMIT)/p' || true
}

# --- What the source tree promises

source_file() { if [ "$ACTION" = record ]; then git show "$RELEASED:$1"; else cat "$1"; fi; }

facts_sources() {
  # The chart's defaults. The file has only block mappings, and lists of one-line items.
  source_file "$CHART/values.yaml" | awk '
    { sub(/(^| +)#.*/, "") }
    !NF { next }
    $1 == "-" { sub(/^ *- /, ""); print subject "\thas " $0; next }
    {
      depth = (match($0, /[^ ]/) - 1) / 2
      path[depth] = (depth ? path[depth - 1] "." : "") substr($1, 1, length($1) - 1)
      subject = "chart value " path[depth]
      sub(/^ *[^ ]+ */, "")
      print subject "\t" (NF ? "default=" $0 : "exists")
    }'
  # What the schema accepts. Its bounds and patterns are left out, since they may be loosened.
  source_file "$CHART/values.schema.json" | jq --raw-output '
    .definitions as $definitions
    | def accepted($path):
        (.properties // {}) | to_entries[] | "\($path)\(.key)" as $name | .value
        | (if has("$ref") then $definitions[."$ref" | split("/")[-1]] else . end)
        | "chart value \($name)\taccepts \(([.type // empty] | flatten[]), (.enum[]? | tojson))",
          accepted("\($name).");
      accepted("")'
  # The demo neither enforces nor publishes, so for those metrics there is only the manual. The
  # labels are in the second column, before any semicolon.
  # shellcheck disable=SC2016
  source_file "$METRICS" | jq --raw-input --raw-output '
    (scan("`(berth_[a-z0-9_]+)`")[] | "documented metric \(.)\texists"),
    (select(startswith("| `berth_")) | split("|") as [$_, $names, $labels]
     | ($names | scan("berth_[a-z0-9_]+")) as $name
     | $labels | scan("`([a-z_]+)`")[] | "documented metric \($name)\tlabel \(.)")'
}

# --- Topics that need an agent

# usage: await WHAT COMMAND...    for as long as the newest child lives
await() {
  local deadline=$((SECONDS + 90))
  until "${@:2}" >/dev/null 2>&1; do
    if ! kill -0 "${CHILDREN[-1]}" 2>/dev/null || [ "$SECONDS" -ge "$deadline" ]; then
      fail "gave up waiting for $1"$'\n'"$(cat "$WORK/errors")"
    fi
    sleep 0.1
  done
}

start_demo() {
  [ "${#CHILDREN[@]}" = 0 ] || return 0
  "$BERTH" demo --listen 127.0.0.1:0 --config "$INPUTS/demo-config.yaml" >"$WORK/demo" 2>"$WORK/errors" &
  CHILDREN+=($!)
  await "the demo to say where it listens" grep -q 'http://.*/$' "$WORK/demo"
  SOCKET=$(sed -n 's/.*BERTH_SOCKET=\([^ ]*\).*/\1/p' "$WORK/demo")
  URL=$(sed -n 's|.*\(http://127.0.0.1:[0-9]*\)/$|\1|p' "$WORK/demo")
  POD=$(sed -n 's/.*berth explain //p' "$WORK/demo")
  PID=$(sed -n 's/.*berth whois --pid //p' "$WORK/demo")
  [[ -S $SOCKET && -n $URL ]] || fail "the demo names no socket or address:"$'\n'"$(cat "$WORK/demo")"
  "$BERTH" watch --socket "$SOCKET" -o json >"$WORK/watch" 2>>"$WORK/errors" &
  CHILDREN+=($!)
}

# usage: snapshot_demo FOLDER
snapshot_demo() {
  local root=${SOCKET%/*}
  "$BERTH" snapshot "$1" --host-root "$root" --topology "$root/topology.xml" --state-dir "$WORK/empty" \
    --kubelet-socket "$root/var/lib/kubelet/pod-resources/kubelet.sock" --kubelet-settle-time 0s \
    --runtime-socket "$root/run/containerd/containerd.sock" >/dev/null
}

fetch() { curl --silent --noproxy '*' --max-time 60 "$@" || true; }

facts_agent() {
  local path at=(--socket "$SOCKET" -o json)
  # The demo's first pod ends after nine seconds.
  await "the watch to show a pod's end" grep -q '"removed_pods":\[{' "$WORK/watch"
  # The demo is free to change its pods and hardware, so values are left to the other topics.
  {
    answer shape "agent: status" "$BERTH" status "${at[@]}"
    answer shape "agent: check" "$BERTH" check "${at[@]}"
    answer shape "agent: topology" "$BERTH" topology "${at[@]}"
    answer shape "agent: history" "$BERTH" history "${at[@]}"
    answer shape "agent: explain" "$BERTH" explain "$POD" "${at[@]}"
    answer shape "agent: whois --pid" "$BERTH" whois --pid "$PID" "${at[@]}"
    answer shape "agent: profiles" "$BERTH" profiles "${at[@]}"
    answer outline "agent: watch" cat "$WORK/watch"
    answer exit "agent: plan" "$BERTH" plan "$INPUTS/demo-pods.yaml" "${at[@]}"
    answer exit "agent: whois --pid of no process" "$BERTH" whois --pid 4000000 "${at[@]}"
    answer shape "GET /node.json" curl --silent --noproxy '*' "$URL/node.json"
    snapshot_demo "$WORK/snapshot" || true
    answer exit "agent: status of a new snapshot" "$BERTH" status --from "$WORK/snapshot"
  } | to_facts
  # Whether a finding has cleared by now depends on timing.
  { "$BERTH" history "${at[@]}" || true; } |
    jq --raw-output '.events[]?.type | select(. != "cleared") | "agent: history\thas an event \(.)"'

  for path in / /metrics /healthz /readyz /node.json /version /absent; do
    fetch -o /dev/null -w "GET $path\tstatus=%{http_code}\nGET $path\ttype=%{content_type}\n" "$URL$path"
    fetch -o /dev/null -w "HEAD $path\tstatus=%{http_code}\n" --head "$URL$path"
  done
  fetch -o /dev/null -w 'POST /metrics\tstatus=%{http_code}\n' -X POST "$URL/metrics"

  # Alerts select by source and by kind, and berth_check_known has every kind of finding.
  fetch "$URL/metrics" | awk '
    $2 == "TYPE" { print "metric " $3 "\ttype=" $4 }
    /^berth_/ {
      name = $1
      sub(/\{.*/, "", name)
      for (rest = $0; match(rest, /[a-zA-Z0-9_]+="[^"]*"/); rest = substr(rest, RSTART + RLENGTH)) {
        split(substr(rest, RSTART, RLENGTH), pair, "=")
        print "metric " name "\tlabel " pair[1]
        if (name ~ /^berth_(check_known|source_up)$/) print "metric " name "\t" pair[1] "=" pair[2]
      }
    }'
}

# usage: descriptor_facts NAME SOCKET
descriptor_facts() {
  grpcurl -plaintext -max-time 60 -protoset-out "$WORK/$1.protoset" "unix://$2" describe >/dev/null || return 0
  grpcurl -plaintext -max-time 60 "unix://$2" list | sed "s/^/$1 socket\tserves /"
  # grpcurl prints source text, which hides JSON names; protoc prints the descriptors themselves.
  protoc --decode google.protobuf.FileDescriptorSet google/protobuf/descriptor.proto <"$WORK/$1.protoset" |
    awk -v socket="$1" '
      $2 == "{" { block[++depth] = $1; name[depth] = name[depth - 1]; traits[depth] = ""; next }
      $1 == "}" {
        if (block[depth] ~ /^(field|method|value)$/)
          print socket " socket: " name[depth - 1] "\t" block[depth] " " own[depth] traits[depth]
        depth--
        next
      }
      { gsub(/"/, "") }
      block[depth] == "file" { if ($1 == "package:") name[depth] = $2; next }
      $1 == "name:" { own[depth] = $2; name[depth] = name[depth] "." $2; next }
      # The index of a oneof moves when one is added before it.
      $1 == "oneof_index:" { traits[depth] = traits[depth] " oneof"; next }
      { sub(/^(TYPE|LABEL)_/, "", $2); traits[depth] = traits[depth] " " $1 $2 }'
}

facts_rpc() {
  local name socket call=(grpcurl -plaintext -d)
  for name in cached fresh; do
    socket=$SOCKET
    [ "$name" = cached ] || socket=${SOCKET%/*}/fresh/kubelet.sock
    descriptor_facts "$name" "$socket"
    {
      answer shape "$name socket: List" "${call[@]}" '{}' "unix://$socket" v1.PodResourcesLister/List
      answer shape "$name socket: v1alpha1 List" "${call[@]}" '{}' -proto "$INPUTS/v1alpha1.proto" \
        "unix://$socket" v1alpha1.PodResourcesLister/List
      answer shape "$name socket: GetAllocatableResources" "${call[@]}" '{}' "unix://$socket" \
        v1.PodResourcesLister/GetAllocatableResources
      answer shape "$name socket: Get" "${call[@]}" "{\"pod_namespace\": \"${POD%/*}\", \"pod_name\": \"${POD#*/}\"}" \
        "unix://$socket" v1.PodResourcesLister/Get
      # grpcurl exits with 64 plus the gRPC code, so 69 is NOT_FOUND.
      answer exit "$name socket: Get of no pod" "${call[@]}" '{"pod_namespace": "ml", "pod_name": "absent"}' \
        "unix://$socket" v1.PodResourcesLister/Get
      answer values "$name socket: health" "${call[@]}" '{"service": "v1.PodResourcesLister"}' \
        "unix://$socket" grpc.health.v1.Health/Check
    } | to_facts
  done
}

# --- The three actions

# usage: gather TOPIC...
gather() {
  local topic
  [[ ! " $* " =~ \ (agent|rpc)\  ]] || start_demo
  for topic; do
    "facts_$topic" >"$WORK/unsorted"
    sort -u "$WORK/unsorted" >"$WORK/facts/$topic"
  done
}

has_rpc_tools() { command -v grpcurl >/dev/null && command -v protoc >/dev/null; }

check() {
  local topic topics=() held=0 lost=0
  for topic; do
    [[ " ${TOPICS[*]} " = *" $topic "* ]] || fail "the topics are: ${TOPICS[*]}"
    [ -s "$GOLDEN/$topic.tsv" ] || fail "$GOLDEN/$topic.tsv is missing or empty"
    if [ "$topic" = rpc ] && ! has_rpc_tools; then
      echo "interface: SKIPPED the topic rpc, which needs grpcurl and protoc on PATH"
    else
      topics+=("$topic")
    fi
  done
  gather "${topics[@]}"
  for topic in "${topics[@]}"; do
    unfold_facts "$GOLDEN/$topic.tsv" | comm -23 - <(grep -v '^#' "$CORRECTED" | unfold_facts -) >"$WORK/golden"
    comm -23 "$WORK/golden" "$WORK/facts/$topic" >"$WORK/lost"
    held=$((held + $(wc -l <"$WORK/golden")))
    lost=$((lost + $(wc -l <"$WORK/lost")))
    # A renamed key is lost in every answer, so a few lines are enough. New facts about the same
    # subject show what has taken its place.
    comm -13 "$WORK/golden" "$WORK/facts/$topic" >"$WORK/new"
    awk -F'\t' -v topic="$topic" -v new="$WORK/new" '
      FILENAME == new { if (++added[$1] <= 4) now[$1] = now[$1] "\n    now: " $2; next }
      ++count > 40 { next }
      $1 != subject { subject = $1; print topic ": " subject now[subject] }
      { print "    was: " $2 }
      END { if (count > 40) print topic ": and " count - 40 " more" }' "$WORK/new" "$WORK/lost"
  done
  [ "$lost" = 0 ] || fail "$lost of the $held facts of release $RELEASED are removed, renamed or changed"
  echo "interface: all $held facts of release $RELEASED hold (${topics[*]})"
}

record() {
  local topic version
  # Goldens from a later binary would bless whatever it has broken.
  version=$("$BERTH" --version)
  [[ $version = *"($RELEASED"* || $version = *"(unknown commit)" ]] ||
    fail "record needs the binary of $RELEASED, not: $version"
  has_rpc_tools || fail "record needs grpcurl and protoc on PATH"
  # The snapshot stands for those that users have kept, so it is written only once.
  if [ ! -d "$SNAPSHOT" ]; then
    start_demo
    mkdir -p "${SNAPSHOT%/*}"
    snapshot_demo "$SNAPSHOT"
  fi
  gather "${TOPICS[@]}"
  mkdir -p "$GOLDEN"
  for topic in "${TOPICS[@]}"; do fold_facts "$WORK/facts/$topic" >"$GOLDEN/$topic.tsv"; done
  echo "interface: recorded $(cat "$WORK"/facts/* | wc -l) facts in $GOLDEN"
}

# usage: expect STATUS TEXT WHAT TOPIC SCRIPT
# Checks a Berth whose answers SCRIPT has changed. It finds them in $out and $status.
expect() {
  local status=0
  # shellcheck disable=SC2016
  printf '#!/usr/bin/env bash\nout=$(%q "$@")\nstatus=$?\n%s\nprintf "%%s\\n" "$out"\nexit "$status"\n' \
    "$BERTH" "$5" >"$WORK/changed"
  chmod +x "$WORK/changed"
  "$0" check "$WORK/changed" "$4" >"$WORK/said" 2>&1 || status=$?
  if [ "$status" != "$1" ] || ! grep -qF -- "$2" "$WORK/said"; then
    fail "$3: wanted status $1 and '$2', but got $status and:"$'\n'"$(cat "$WORK/said")"
  fi
  echo "ok: $3"
}

# shellcheck disable=SC2016
self_test() {
  local edit='[[ $1 != check || $out != {* ]] || out=$(jq <<<"$out"'
  expect 0 'hold' 'a new field, a new first finding and a reworded message pass' snapshot \
    "$edit"' ".findings |= [{kind: \"new\"}] + map(.id = 7 | .message = \"Other words.\")")'
  expect 1 'was: remedy: string' 'a removed field fails' snapshot "$edit"' "del(.findings[].remedy)")'
  expect 1 'was: severity="warning"' 'a changed value fails' snapshot 'out=${out//\"warning\"/\"warn\"}'
  expect 1 'was: exit=2' 'a changed exit status fails' snapshot '[ "$status" != 2 ] || status=1'
  expect 1 'was: flag --from' 'a renamed flag fails' commands 'out=${out//--from/--source}'
  expect 1 'was: default=1s' 'a changed default fails' commands 'out=${out//interval: 1s/interval: 2s}'
}

case $ACTION in
  check) if [ $# -gt 2 ]; then check "${@:3}"; else check "${TOPICS[@]}"; fi ;;
  record) record ;;
  self-test) self_test ;;
esac
