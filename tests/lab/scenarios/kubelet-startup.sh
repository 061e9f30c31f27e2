# shellcheck shell=bash
# The kubelet does fail to start where Berth says that it will.
restart_findings() { { berth check -o json || true; } | jq -r '.findings[] | select(.kind == "kubelet_restart_fails") | .message'; }
warns() { restart_findings | tee /dev/stderr | grep -F "$1"; }
is_quiet() { [ -z "$(restart_findings | tee /dev/stderr)" ]; }

# usage: fails_to_start TEXT   The kubelet's log has the text, and it ends.
fails_to_start() {
  local since
  since=$(date '+%F %T')
  systemctl restart kubelet
  logged() { journalctl -u kubelet --since "$since" -o cat | grep -F "$1"; }
  within 60 "the kubelet refuses to start: $1" logged "$1"
  within 30 "and ends" logged "status=1/FAILURE"
}

expect "a healthy kubelet gets no warning" is_quiet
write_kubelet_settings "cpuManagerPolicy: none"
within 30 "another policy in the config" warns "it names the policy static, and the config has none"
fails_to_start "differs from state checkpoint policy"
reset_kubelet

pool=/sys/devices/system/node/node1/hugepages/hugepages-2048kB/nr_hugepages
trap 'echo 64 >"$pool"; echo 1 >/sys/devices/system/cpu/cpu7/online' EXIT
echo 60 >"$pool"
within 30 "a smaller pool of hugepages" warns "it records 8Mi more hugepages-2Mi on NUMA node 1"
fails_to_start "the expected machine state is different from the real one"
echo 64 >"$pool"
reset_kubelet

write_pod probe "cpu: 100m"
what_if() { berth plan --eviction-hard "memory.available<$1" /tmp/pod.yaml | tr -s ' \n' ' '; }
expect "a what-if that adds up starts" not grep "would not start" <(what_if 100Mi)
wanted=$(what_if 5% | grep -oP 'would not start: .* must equal the \K[0-9A-Za-z]+')
write_kubelet_settings "evictionHard: {memory.available: 5%}"
within 30 "one that does not, is also found in the config" warns "must equal the $wanted"
fails_to_start "is not equal to the value"
rest=$(($(numfmt --from=auto "$wanted") - 512 * 1024 * 1024))
reset_kubelet "evictionHard: {memory.available: 5%}
reservedMemory: [{numaNode: 0, limits: {memory: 512Mi}}, {numaNode: 1, limits: {memory: '$rest'}}]"
expect "with the $wanted that Berth named, it starts" is_quiet

reset_kubelet "cpuManagerPolicyOptions: {strict-cpu-reservation: 'true'}"
pod all "cpu: 7, memory: 128Mi"
within 180 "a pod takes every CPU" running all
within 30 "the empty pool is found" warns "its shared pool is empty"
fails_to_start "default cpuset cannot be empty"

# With one thread gone, the kubelet reckons one thread to a core.
echo 0 >/sys/devices/system/cpu/cpu7/online
reset_kubelet ""
write_pod player "cpu: 2, memory: 128Mi"
expect "a plan has it give away the reserved CPU" jq -e '.pods[0].containers[0].cpus == "0-1"' <(berth plan -o json /tmp/pod.yaml)
pod player "cpu: 2, memory: 128Mi"
within 180 "the pod runs" running player
expect "and the kubelet has done so" test "$(container player cpus)" = 0-1
expect "which is found" has_finding reserved_cpu_held player
within 30 "with what follows" warns "its shared pool lacks the reserved CPU 0"
fails_to_start "not all reserved cpus"
echo 1 >/sys/devices/system/cpu/cpu7/online
reset_kubelet
