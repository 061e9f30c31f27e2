# shellcheck shell=bash
# Two pods under single-numa-node: the static kubelet aligns both, Berth alone does not, and Berth
# with CPU tokens does. Then the price of the tokens. NUMA node 0 has one whole core to give.
trainer="cpu: 2, memory: 64Mi, example.com/gpu: 1"
upf="cpu: 2, memory: 64Mi, example.com/nic: 1"
strict='{policy: closest, rules: [{align: numa, on_failure: fail}]}'

# usage: place_of POD   Such as "CPUs 1, devices 0", by NUMA node.
place_of() {
  echo "CPUs $(container "$1" 'numa_nodes | join("+")'), devices $(container "$1" 'devices | map(.numa_nodes[]) | unique | join("+")')"
}
is_at() { place_of "$1" | tee /dev/stderr | grep -qx "$2"; }
empty_node() {
  rm -f "$MANIFESTS"/*
  within 180 "the node is empty" status_is '(.pods | length) == 0'
}
# usage: start NAME LIMITS
start() {
  pod "$1" "$2"
  within 180 "$1 runs" running "$1"
}
# usage: steer MODE
steer() {
  restart_berth "{mode: $1, cpu_resource: berth.dev/cpu, policies: [$strict]}"
  within 60 "the kubelet has CPU tokens" status_is 'any(.allocatable_devices[]; .resource == "berth.dev/cpu")'
}
# usage: was_rejected POD SINCE REASON
was_rejected() { journalctl -u kubelet -o cat --since "@$2" | grep -E "admission denied.*lab/$1-labnode.*$3"; }

restart_berth '{}'
topology_policy single-numa-node
kubelet_pins yes
start trainer "$trainer"
start upf "$upf"
expect "the static kubelet aligns upf" is_at upf "CPUs 1, devices 1"
empty_node

enforce nri '{policy: closest}'
start trainer "$trainer"
write_pod upf "$upf"
expect "the plan foresees what the kubelet does" grep "without regard to free CPUs" <(berth plan -o json /tmp/pod.yaml)
start upf "$upf"
expect "unsteered, its NIC is on the other node" is_at upf "CPUs 1, devices 0"
within 30 "which is a finding" has_finding numa_misaligned upf
delete upf
within 180 "upf has gone" status_is '(.pods | length) == 1'
enforce nri "$strict"
pod upf "$upf"
within 120 "with on_failure: fail, it cannot be created" has_finding placement_failed upf
empty_node

steer enforce
within 60 "it enforces through NRI" status_is '.enforcement.channel == "nri"'
start trainer "$trainer, berth.dev/cpu: 2"
write_pod upf "$upf, berth.dev/cpu: 2"
expect "steered, the plan admits upf" berth plan /tmp/pod.yaml
start upf "$upf, berth.dev/cpu: 2"
expect "the trainer is aligned" is_at trainer "CPUs 0, devices 0"
expect "and so is upf" is_at upf "CPUs 1, devices 1"
start other "cpu: 2, memory: 64Mi"
within 30 "only the held tokens are healthy, once the last CPUs have gone to another pod" \
  status_is '[.allocatable_devices[] | select(.resource == "berth.dev/cpu")] | length == 4'
restart_kubelet
within 60 "the pods outlast a restart of the kubelet" running trainer upf
within 60 "and the only warning is that a free GPU has no CPUs left beside it" \
  status_is '[.findings[] | select(.severity != "info") | .kind] == ["gpu_stranded"]'
delete trainer other

berth release --all
start released "cpu: 100m, berth.dev/cpu: 1"
berth resume
steer observe
start observed "cpu: 100m, berth.dev/cpu: 1"
delete released observed
within 180 "only upf is left" status_is '(.pods | length) == 1'

since=$EPOCHSECONDS
systemctl stop berth
pod orphan "cpu: 100m, berth.dev/cpu: 1"
within 120 "while Berth is down, the kubelet rejects a pod that requests tokens" was_rejected orphan "$since" TopologyAffinityError
steer enforce
start later "cpu: 100m, berth.dev/cpu: 1"
expect "and does not try it again" not running orphan
expect "a running pod is left alone" running upf
delete orphan later

# A boot, as far as the kubelet can tell: its checkpoint is there, and no container is running.
since=$EPOCHSECONDS
systemctl stop berth kubelet
for task in $(ctr -n k8s.io tasks list -q); do ctr -n k8s.io tasks kill -s KILL "$task" || true; done
has_running_task() { ctr -n k8s.io tasks list | grep RUNNING; }
within 60 "no container runs" not has_running_task
write_topology_policy best-effort
systemctl start kubelet
within 180 "if Berth is late after a boot, the kubelet rejects such a pod too" was_rejected upf "$since" UnexpectedAdmissionError
restart_berth '{}'
