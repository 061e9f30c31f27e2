# shellcheck shell=bash disable=SC2016
# A plan says what the kubelet then does with a pod from the API server, and for which reason.
# Sourced on the host. The pods name their node, so that the kubelet judges them and not the scheduler.
on_node 'restart_berth "{watch_api: true, kubeconfig: /lab/kubelet.kubeconfig, node_name: labnode}"
  reset_kubelet "cpuManagerPolicy: none
memoryManagerPolicy: None
podsPerCore: 1
maxPods: 4
evictionHard: {memory.available: 7%}"'

# usage: plan [FLAG...]   Prints "admitted", or the reason for refusing.
plan() {
  on_node "berth plan -o json $* /lab/pod.yaml 2>/dev/null | jq -r '.pods[0].reason // \"admitted\"' || true"
}
outcome() {
  kubectl get pod "$1" -o json | jq -er '.status | if .phase == "Failed" then .reason elif .startTime then "admitted" else null end'
}

# usage: agree NAME OUTCOME SPEC CONTAINER [offline]   With `offline`, a plan without the API says so too.
agree() {
  cat >"$SHARE/pod.yaml" <<YAML
apiVersion: v1
kind: Pod
metadata: {name: $1}
spec: {nodeName: labnode, hostNetwork: true, terminationGracePeriodSeconds: 1, automountServiceAccountToken: false,
  containers: [{name: main, image: "lab.local/busybox:1", imagePullPolicy: Never, $4}], $3}
YAML
  is_planned() { [ "$(plan "${@:2}")" = "$1" ]; }
  within 30 "$1: the plan says $2" is_planned "$2"
  [ -z "${5:-}" ] || expect "also without the API source" is_planned "$2" --watch-api=false --kubelet-socket '$KUBELET'
  kubectl apply -f "$SHARE/pod.yaml" >/dev/null
  within 120 "the kubelet has judged it" outcome "$1"
  expect "and agrees" test "$(outcome "$1")" = "$2"
}

has_new_status() { kubectl get node labnode -o json | jq -e '.status.allocatable.pods == "4"'; }
within 60 "the Node has the new allocatable amounts" has_new_status
memory=$(numfmt --from=auto "$(kubectl get node labnode -o jsonpath='{.status.allocatable.memory}')")
agree one-byte-over OutOfmemory "" "resources: {requests: {memory: '$((memory + 1))'}}" offline
agree all-memory admitted "" "ports: [{containerPort: 8053}], resources: {requests: {memory: '$memory', cpu: 5}}" offline
agree after-others OutOfcpu "" "resources: {requests: {cpu: 2500m}}"
agree pod-level OutOfcpu "resources: {limits: {cpu: 3}}" ""
agree port NodePorts "" "ports: [{containerPort: 8053}]"
agree storage OutOfephemeral-storage "" "resources: {requests: {ephemeral-storage: 900Ti}}"
agree selector NodeAffinity "nodeSelector: {pool: gpu}" ""

kubectl patch node labnode --subresource=status -p '{"status": {"capacity": {"example.com/seat": "1"}}}'
has_seat() { kubectl get node labnode -o json | jq -e '.status.allocatable["example.com/seat"]'; }
within 60 "the Node has a resource of no plugin's" has_seat
agree seat admitted "" "resources: {limits: {example.com/seat: 1, nvidia.com/gpumem: 100}}" offline
agree second-seat OutOfexample.com/seat "" "resources: {limits: {example.com/seat: 1}}"

kubectl apply -f - <<<'{"apiVersion": "node.k8s.io/v1", "kind": "RuntimeClass", "metadata": {"name": "heavy"}, "handler": "runc", "overhead": {"podFixed": {"cpu": "750m"}}}'
agree overhead OutOfcpu "runtimeClassName: heavy, overhead: {cpu: 750m}" "resources: {requests: {cpu: 1500m}}"
agree third admitted "" ""
agree fourth admitted "" ""
agree fifth OutOfpods "" "" offline

kubectl delete pods --all >/dev/null
kubectl taint node labnode lab=yes:NoExecute
# The taint's own controller would delete the pod before the kubelet's verdict could be read.
kill -STOP "$(cat "$RUN/cluster/kube-controller-manager.pid")"
agree tainted TaintToleration "" ""
agree tolerant admitted "tolerations: [{key: lab, operator: Exists}]" ""
kubectl delete pods --all >/dev/null
