# shellcheck shell=bash
# A plan made before a pod arrives says what the kubelet then does with it.
plan() { berth plan --kubelet-version "$(kubelet --version | cut -d' ' -f2)" -o json /tmp/pod.yaml >/tmp/plan.json || true; }
planned() { jq -r ".pods[0] | $1" /tmp/plan.json; }

admitted_as_planned() {
  write_pod "$@"
  plan
  planned .explanation
  expect "the plan is exact" jq -e '.approximate == false and .pods[0].admitted' /tmp/plan.json
  pod "$@"
  within 180 "$1 runs" running "$1"
  expect "on the planned CPUs" test "$(container "$1" effective_cpus)" = "$(planned '.containers[-1].cpus')"
  expect "and memory nodes" test "$(container "$1" effective_mems)" = "$(planned '.containers[-1].memory_nodes | join("-")')"
}

admitted_as_planned first "cpu: 1, memory: 128Mi" "cpu: 2, memory: 128Mi"
admitted_as_planned second "cpu: 3, memory: 128Mi, example.com/gpu: 1"

# Three CPUs are left on paper, but the first pod's init container still has one of them.
since=$(date '+%F %T')
write_pod third "cpu: 3, memory: 128Mi"
plan
planned .explanation
expect "the plan refuses the third" test "$(planned .admitted)" = false
pod third "cpu: 3, memory: 128Mi"
refused() { journalctl -u kubelet --since "$since" -o cat | grep third-labnode | grep -F "$(planned .reason)"; }
within 60 "so does the kubelet, for the same reason" refused
delete third
admitted_as_planned fourth "cpu: $(jq -r '.details[0].largest_fits[0].requests.cpu' /tmp/plan.json), memory: 128Mi"
