# shellcheck shell=bash disable=SC2016
# The chart's life on a real node: observe, enforce and publish, reload, upgrade, roll back, remove.
# Sourced on the host. The node has no CNI, so it is tainted and its pods use the host's network.
values=(--set "hostNetwork=true,api.server=https://10.0.2.100:6443,image.pullPolicy=Never"
  --set "uninstall.tolerations[0].operator=Exists,kubelet.configDirs={/etc/kubernetes/kubelet.conf.d}")
agent='/proc/$(pgrep -of -- --config=/etc/berth/config.yaml)'
features=/etc/kubernetes/node-feature-discovery/features.d

rolled_out() { kubectl -n kube-system rollout status daemonset/berth --timeout 300s; }
# usage: release [VALUES]   On top of the earlier ones.
release() {
  [ $# -eq 0 ] || values+=(--set "$1")
  helm upgrade --install berth packaging/helm/berth -n kube-system "${values[@]}" >/dev/null && rolled_out
}
# usage: object_is FILTER ARGUMENT...
object_is() { kubectl get -o json "${@:2}" | jq -en "input | $1"; }
pod_is() { object_is ".items | length == 1 and (.[0] | $1)" -n kube-system pods -l app.kubernetes.io/name=berth; }
container_id() {
  kubectl -n kube-system get pods -l app.kubernetes.io/name=berth -o jsonpath='{.items[*].status.containerStatuses[*].containerID}'
}
has_labels='.metadata.labels | keys | any(startswith("berth.dev/"))'
enforcing() { on_node 'within 120 "it enforces through NRI" status_is ".enforcement.channel == \"nri\""'; }

# usage: replaces_the_pod_alone WHAT COMMAND...
replaces_the_pod_alone() {
  local before
  before=$(container_id)
  expect "$1 rolls out" "${@:2}"
  expect "and replaces the pod" pod_is ".status.containerStatuses[0] | .ready and .containerID != \"$before\""
  enforcing
  on_node 'lines=$(testimony pinned | wc -l); spoke() { [ "$(testimony pinned | wc -l)" -gt $((lines + 5)) ]; }
    within 60 "the new agent has had two rounds" spoke
    expect "the pinned pod has never moved" never_moved pinned
    expect "nor has the shared one" never_moved shared'
}
roll_back() { helm rollback berth -n kube-system && rolled_out; }

kubectl get namespace lab >/dev/null 2>&1 || kubectl create namespace lab
expect "observing, it becomes Ready" release
expect "with no token" pod_is 'all(.spec.volumes[]; .projected == null)'
on_node "expect 'and no capability' grep -E '^CapEff:\s+0+\$' $agent/status
  expect 'and no runtime socket' test -d $agent/root/host/sys -a ! -e $agent/root/host/run"
on_node 'expect "it answers on the host" status_is "any(.pods[]; .namespace == \"kube-system\")"
  pod drifter "cpu: 2, memory: 64Mi"
  within 180 "it finds a container by the link to its log" running drifter
  within 90 "and measures its noise" status_is ".noise.containers[0].waited_seconds != null"
  write_cpuset drifter cpus 0-7
  within 60 "and its drift" has_finding cpuset_drift drifter
  delete drifter
  within 120 "the pod goes" status_is "all(.pods[]; .namespace != \"lab\")"
  kubelet_pins no'

expect "enforcing and publishing, it becomes Ready" release \
  "mode=enforce,policies[0].policy=closest,publish.topology=true,publish.labels=true,publish.events=true,publish.featureFile=true"
enforcing
on_node "expect 'it sees no volumes of other pods' test -z \"\$(ls -A $agent/root/host/var/lib/kubelet/pods 2>&1)\""
on_node 'witness pinned "cpu: 2, memory: 128Mi"
  within 180 "a pod is pinned" sees pinned "(2-3|4-5|6-7) [01]"
  witness shared "cpu: 200m"
  within 180 "and a shared one keeps off its CPUs" sees shared "(0-1,4-7|0-3,6-7|0-5) 0-1"'
within 60 "the topology object has its CPUs taken" object_is \
  '[.zones[].resources[] | select(.name == "cpu") | (.allocatable | tonumber) - (.available | tonumber)] | add >= 2' \
  noderesourcetopologies labnode
within 60 "the Node has its labels" object_is "$has_labels" node labnode
on_node "within 60 'and its feature file' test -s $features/berth"

first=$(container_id)
on_node "expect 'the kubelet has the folder pki, which Berth sees empty' \
  test -d /var/lib/kubelet/pki -a -z \"\$(ls -A $agent/root/host/var/lib/kubelet/pki 2>&1)\""
expect "a mistake in the config fails the upgrade" not helm upgrade berth packaging/helm/berth -n kube-system "${values[@]}" \
  --set config.log_level=loud,podAnnotations.round=never
expect "the ConfigMap changes" release config.log_format=json
on_node 'reloaded() { grep "{.*config reloaded" /var/log/pods/kube-system_berth-*/berth/*.log; }
  within 240 "the agent reloads" reloaded'
expect "without a restart" test "$(container_id)" = "$first"

replaces_the_pod_alone "an upgrade" release podAnnotations.round=second
replaces_the_pod_alone "a rollback" roll_back

expect "it uninstalls" helm uninstall berth -n kube-system --timeout 8m
on_node 'within 30 "the pinned pod has all CPUs again" sees pinned "0-7 0-1"
  within 30 "and so has the shared one" sees shared "0-7 0-1"'
within 180 "no object of the release or its hook is left" object_is '.items == []' -A -l app.kubernetes.io/instance=berth \
  pods,daemonsets,jobs,configmaps,serviceaccounts,roles,rolebindings,clusterroles,clusterrolebindings,validatingadmissionpolicies,validatingadmissionpolicybindings
expect "nor the topology object" object_is '.items == []' noderesourcetopologies
expect "nor a label" object_is "$has_labels | not" node labnode
on_node "expect 'nor a socket, ledger or feature file' diff /dev/null <(find /var/lib/berth $features -type s -o -name 'ledger' -o -name released -o -type f -name berth)
  delete pinned shared"
