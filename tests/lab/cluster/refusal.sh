# shellcheck shell=bash disable=SC2016
# The kubelet refuses a Deployment's pods again and again, and Berth explains it. Sourced on the host.
on_node 'restart_berth "{watch_api: true, kubeconfig: /lab/kubelet.kubeconfig, node_name: labnode}"
  topology_policy single-numa-node
  within 60 "the API source is up" status_is "any(.sources[]; .name == \"api\" and .up)"'

# usage: deployment NAME CPUS   Its pod also asks for a GPU.
deployment() {
  kubectl apply -f - <<YAML
apiVersion: apps/v1
kind: Deployment
metadata: {name: $1}
spec:
  selector: {matchLabels: {app: $1}}
  template:
    metadata: {labels: {app: $1}}
    spec:
      hostNetwork: true
      terminationGracePeriodSeconds: 1
      automountServiceAccountToken: false
      tolerations: [{operator: Exists}]
      containers: [{name: main, image: "lab.local/busybox:1", imagePullPolicy: Never,
        resources: {limits: {cpu: $2, memory: 64Mi, example.com/gpu: 1}}}]
YAML
}
refused_pods() { kubectl get pods -o json | jq '[.items[] | select(.status.reason == "TopologyAffinityError")]'; }
explanations() { kubectl get events --field-selector reason=RefusalExplained -o json | jq '.items'; }

# Beside the first, five CPUs are free, which satisfies the scheduler. No NUMA node has that many.
deployment first 2
expect "a pod runs" kubectl rollout status deployment/first --timeout 240s
# Scaling down deletes a pod that the kubelet may be refusing just then, so a later list can lack it.
kubectl get pods --watch -o json >"$RUN/watched-pods.json" &
pod_watch=$!
deployment second 5
has_looped() { [ "$(refused_pods | jq length)" -ge 10 ]; }
within 300 "the controller recreates a refused pod in a loop" has_looped
kubectl scale deployment second --replicas 0

is_described() {
  kubectl describe pod "$(explanations | jq -r '.[0].involvedObject.name')" | tee /dev/stderr |
    grep -E 'RefusalExplained.*The largest request that would fit has [0-9] CPUs'
}
within 60 "kubectl describe has the explanation" is_described
expect "and there is no flood" test "$(explanations | jq length)" -le 3
is_counted() {
  local watched counted
  watched=$(jq -s 'map(select(.status.reason == "TopologyAffinityError").metadata.uid) | unique | length' "$RUN/watched-pods.json")
  counted=$(on_node 'curl -s 127.0.0.1:9478/metrics' | sed -n 's/^berth_pod_refusals_total{reason="TopologyAffinityError"} //p')
  echo "Berth counts $counted refusals; kubectl has watched $watched, and lists $(refused_pods | jq length)"
  [ "$counted" = "$watched" ]
}
within 60 "every refusal is counted" is_counted
cat "$LAST_OUTPUT"
kill "$pod_watch"

kubectl get pod "$(explanations | jq -r '.[0].involvedObject.name')" -o json | jq 'del(.status)' >"$SHARE/pod.json"
kubectl delete deployments --all --cascade=foreground >/dev/null
on_node 'systemctl kill --signal KILL berth
  saved=$(berth history --since 1h -o json | jq -r "[.events[] | select(.type == \"refused\") | .snapshot][0]")
  expect "after a kill, the history names a snapshot in which the pod is refused" \
    grep TopologyAffinityError <(berth plan --from "$saved" /lab/pod.json)
  restart_berth "{}"'
