# shellcheck shell=bash
# Each policy and the external example, through NRI and then with NRI off.
serve example-plugin /opt/berth/berth-example-plugin register /var/lib/berth/plugins

# usage: try CHANNEL NAME SECTION LIMITS SEES SHARED_SEES
try() {
  enforce "$1" "$3"
  # Emulated code is slow the first time that it runs, and a plugin has 250 ms.
  write_pod "$2-$1" "$4"
  for _ in 1 2; do berth plan --config /etc/berth/config.yaml /tmp/pod.yaml >/dev/null || true; done
  witness "$2-$1" "$4"
  within 180 "$2 through $1" sees "$2-$1" "$5"
  berth explain "lab/$2-$1-labnode" | sed -n 4p
  [ "$1" = cri ] || expect "from its first command" never_moved "$2-$1"
  within 30 "the shared pod makes way" sees "shared-$1" "$6"
  delete "$2-$1"
  within 120 "its pod has gone" status_is '(.pods | length) == 1'
}

for channel in nri cri; do
  enforce "$channel" '{policy: closest}'
  witness "shared-$channel" "cpu: 200m"
  within 180 "a shared pod runs" sees "shared-$channel" 0-7
  try "$channel" closest '{policy: closest}' "cpu: 3, memory: 64Mi" "4-6 1" 0-3
  try "$channel" static '{policy: static, options: {memory_policy: Static}}' "cpu: 1, memory: 64Mi" "1 0" 0,2-7
  try "$channel" external "{policy: closest, rules: [{match: {pod: 'external.*'}, external: cpu}]}" \
    "cpu: 2, memory: 64Mi" "6-7 0-1" 0-5
  delete "shared-$channel"
  within 120 "the node is empty" status_is '(.pods | length) == 0'

  enforce "$channel" "{policy: pools, rules: [{match: {pod: 'db.*'}, class: dedicated_cores},
    {match: {qos: BestEffort}, class: reclaimed_cores}]}"
  witness "online-$channel" "cpu: 200m"
  witness "batch-$channel" ""
  witness "db-$channel" "cpu: 2, memory: 64Mi"
  within 180 "pools through $channel: dedicated" sees "db-$channel" "2-3 0"
  within 90 "shared" sees "online-$channel" 6-7
  within 90 "reclaimed" sees "batch-$channel" 1,4-5
  delete "online-$channel" "batch-$channel" "db-$channel"
  within 120 "the node is empty" status_is '(.pods | length) == 0'
done
