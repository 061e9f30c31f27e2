#!/usr/bin/env bash
# Runs libFuzzer on each parser, or on those named. What it learns is kept in the cache.
# usage: fuzz.sh [SECONDS [TARGET...]]
set -euo pipefail
# shellcheck source=scripts/common.sh
source scripts/common.sh

seconds=${1:-120}
targets=("${@:2}")
[ "${#targets[@]}" -gt 0 ] ||
  targets=(cpu-lists quantities device-ids cgroup-paths log-links annotations manifests configs ledger snapshots
    kubelet-settings cdi-specs dra-checkpoint api-objects selectors times archives kernel-counters replies ttrpc)

examples() {
  case $1 in
    cpu-lists) printf '%s\0' 0-3,8,64-127 ' 5 ' ;;
    quantities) printf '%s\0' 1500m 2Gi 129e6 1m30s 25Gbit/s ;;
    device-ids) printf '%s\0' 0000:01:00.0::1 GPU-de300000-0000-4000-8000-000000000001-2 nvidia0/vgpu1 card0-1 \
      nvidia.com/gpu=0 MIG-GPU-a/1/0 10de:2330 berth-numa1-token7 ;;
    cgroup-paths) printf '%s\0' "kubepods-burstable-pod1_2.slice:cri-containerd:$(printf '%064d' 1)" \
      /kubepods/besteffort/pod1-2/crio-3 ;;
    log-links) printf '%s\0' $'a_b_c-0123456789ab.log\n/var/log/pods/b_a_1-2/c/0.log' ;;
    annotations) printf '%s\0' $'berth.dev/align=numa\nberth.dev/class.main=shared_cores\nberth.dev/pool=a' \
      'berth.dev/groups=[{"name":"a","cpus":2,"devices":{"example.com/gpu":1},"align":"numa","nic_bandwidth":"5G"}]' \
      $'katalyst.kubewharf.io/qos_level=dedicated_cores\nkatalyst.kubewharf.io/memory_enhancement={"numa_binding":"true"}' ;;
    kubelet-settings) printf '%s\0' '{kubeletconfig: {cpuManagerPolicyOptions: {a: null}, reservedMemory: [{limits: {memory: 1Gi}}]}}' \
      "{kind: ConfigMap, data: {kubelet: 'reservedSystemCPUs: 0-1'}}" 'kubelet-arg+: [reserved-memory=0:memory=1Gi]' \
      'KUBELET_FLAGS="--kube-reserved cpu=1,memory=1Gi"' ;;
    cdi-specs) printf '%s\0' '{kind: a.io/b, devices: [{name: c, containerEdits: {deviceNodes: [{path: /dev/a}], env: [DRA_CPUSET_a=1]}}]}' ;;
    dra-checkpoint) printf '%s\0' pci-0000-3b-00-1 "device.driver == 'a' && device.attributes['a'].type == 'b'" \
      '{"ClaimInfoStateList": [{"ClaimName": "a", "PodUIDs": {"b": {}}, "DriverState": {"c": {"Devices": [{"DeviceName": "d", "CDIDeviceIDs": ["e"]}]}}}]}' ;;
    api-objects) printf '%s\0' '{"items": [{"metadata": {"name": "a", "deletionTimestamp": "x", "deletionGracePeriodSeconds": 9},
      "spec": {"resources": {"limits": {"cpu": "2"}}, "initContainers": [{"name": "b", "restartPolicy": "Always"}]}}]}' ;;
    selectors) printf '%s\0' 'a=b,c!=d,!e' 'a in (b, c),d>1' ;;
    kernel-counters) printf '%s\0' $'cpu0 0 0 0 0 0 0 7 8 9\nintr 3 1 2' ff,000000f0 'SLEEP 10 IRQ 36 BANNED fc' \
      "1 (a) b) S $(seq -s ' ' 4 52)" ;;
    replies) printf '%s\0' $'\n\x03\n\x01a\n\x0b\n\x01\xff*\x06\n\x01k\x12\x01v' ;;
    times) printf '%s\0' '1d12h ago' 03:00 '2027-01-15 18:00:00+01:00' ;;
    configs) printf '%s\0' 'devices: [{name: a.io/b, product: [c], shares: 2}]' \
      'profiles: [{id: a, tags: {gpu: "H100_NVL, L4", tp: 2, product_name_regex: "A(?!0)"}}, {name: b, link: numa}]' ;;
  esac
}

seed() {
  local example number=0
  while IFS= read -r -d '' example; do
    number=$((number + 1))
    printf %s "$example" >"$2/example-$number"
  done < <(examples "$1")
  case $1 in
    manifests) cp --backup=numbered tests/data/nodes/*/pods.yaml "$2" ;;
    configs) cp examples/policies/* "$2" ;;
    archives) tar -cf "$2/plain" LICENSE && tar -czf "$2/packed" LICENSE ;;
    ledger) cp tests/data/ledger-* "$2" ;;
    snapshots) cp tests/data/nodes/defaults/{cgroups.tsv,cri.json,list.pb} "$2" ;;
  esac
}

build_sanitized address berth-fuzz ttrpc-fuzz
failed=0
for target in "${targets[@]}"; do
  folder=$CACHE/fuzz/$target
  [ -d "$folder/corpus" ] || { mkdir -p "$folder/corpus" && seed "$target" "$folder/corpus"; }
  program=build/address/tests/berth-fuzz
  [ "$target" != ttrpc ] || program=build/address/tests/ttrpc-fuzz
  if FUZZ_TARGET=$target "$program" -max_total_time="$seconds" -timeout=10 -max_len=8192 \
    -artifact_prefix="$folder/" "$folder/corpus" 2>"$folder/log"; then
    echo "$target: $(tail -n 1 "$folder/log")"
  else
    tail -n 40 "$folder/log"
    echo "FAILED: $target; the input is in $folder"
    failed=1
  fi
done
exit "$failed"
