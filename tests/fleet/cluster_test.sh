#!/usr/bin/env bash
# `kubectl berth` through a real API server, to real agents. The API server dials the pods' addresses,
# so all of it runs in a network namespace of its own.
set -euo pipefail
[ "${1:-}" = inside ] || exec unshare --map-root-user --net "$0" inside

BERTH=$(realpath "${BERTH:-build/berth}")
WORK=$(mktemp -d)
AGENTS=()
clean_up() {
  kill -CONT "${AGENTS[@]}" 2>/dev/null || true
  kill "${AGENTS[@]}" 2>/dev/null || true
  wait
  tests/fleet/control_plane.sh down "$WORK/cluster"
  rm -rf "$WORK"
}
trap clean_up EXIT
unset "${!HELM_@}" {http,https,HTTP,HTTPS}_{proxy,PROXY}
export KUBECONFIG=$WORK/cluster/admin.kubeconfig KUBECACHEDIR=$WORK/cache HELM_CACHE_HOME=$WORK/cache
mkdir "$WORK/bin" "$WORK/tmp"
ln -s "$BERTH" "$WORK/bin/kubectl-berth"
PATH=$WORK/bin:$PATH
# shellcheck source=tests/fleet/expect.sh
source tests/fleet/expect.sh

ip link set lo up
tests/fleet/control_plane.sh up "$WORK/cluster"
for name in berth ml; do
  kubectl create namespace "$name"
  kubectl -n "$name" create serviceaccount default
done
kubectl -n berth create serviceaccount user
helm template berth packaging/helm/berth -n berth \
  --set 'fleet.subjects[0].kind=ServiceAccount,fleet.subjects[0].name=user,fleet.subjects[0].namespace=berth' | kubectl apply -f -
cp "$KUBECONFIG" "$WORK/user"
kubectl --kubeconfig "$WORK/user" config set-credentials user --token "$(kubectl -n berth create token user)"
kubectl --kubeconfig "$WORK/user" config set-context user --cluster test --user user

# usage: add_node NAME POOL [PROGRAM [FLAG...]]   With a program, it runs the agent of the chart's pod there.
add_node() {
  local address=10.99.0.$((${#AGENTS[@]} + 2))
  jq -n --arg name "$1" --arg pool "$2" '{apiVersion: "v1", kind: "Node", metadata: {name: $name, labels: {pool: $pool}}}' | kubectl create -f -
  kubectl patch node "$1" -p '{"spec": {"taints": null}}'
  [ $# -gt 2 ] || return 0
  ip address add "$address/32" dev lo
  "$3" demo --listen "$address:9478" "${@:4}" >"$WORK/$1.log" 2>&1 &
  AGENTS+=($!)
  kubectl -n berth get daemonset berth -o json | jq --arg node "$1" \
    '.spec.template | .apiVersion = "v1" | .kind = "Pod" | .metadata.name = "berth-" + $node | .spec.nodeName = $node' | kubectl -n berth create -f -
  kubectl -n berth patch pod "berth-$1" --subresource=status -p "{\"status\": {\"phase\": \"Running\", \"podIP\": \"$address\", \"podIPs\": [{\"ip\": \"$address\"}]}}"
  within 60 "the agent of $1 is ready" grep -q 'The node map is at' "$WORK/$1.log"
}
add_node slow odd "$BERTH"
add_node a good "$BERTH"
add_node cordoned good "$BERTH"
add_node closed odd "$BERTH" --serve-pages=false
add_node bare odd
[ -z "${RELEASED_BERTH:-}" ] || add_node released odd "$RELEASED_BERTH"
kubectl cordon cordoned
kill -STOP "${AGENTS[0]}"

as_user() { TMPDIR=$WORK/tmp kubectl berth "$@" --kubeconfig "$WORK/user" --context user -n berth --node-timeout 3s; }
# usage: answers STATUS FILTER COMMAND...
answers() {
  local status=0
  "${@:3}" -o json >"$WORK/answer" || status=$?
  cat "$WORK/answer"
  [ "$status" = "$1" ] && jq -en "input | $2" "$WORK/answer"
}

expect "a node that cannot answer is named with its cause, and spoils no other" answers 2 '
  [.nodes[].node] == ["a", "cordoned"] and .nodes[0].free_cpus > 0 and (.unreachable | map({(.node): .error}) | add |
    (.slow | test("within 3s")) and (.bare | test("no agent")) and (.closed | test("serve_pages")) and (.released // "upgrade" | test("upgrade")))' \
  as_user status
expect "findings have their node and age" answers 1 \
  '.unreachable == [] and any(.findings[]; .node == "a" and .age_seconds >= 0)' as_user check -l pool=good
cat >"$WORK/pod.yaml" <<<'{kind: Pod, metadata: {name: p}, spec: {nodeSelector: {pool: good}, containers: [{name: a, resources: {limits: {cpu: 1, memory: 1Gi}}}]}}'
is_planned='[.nodes[] | .pods[0].admitted] == [true, false] and .workloads[0].refused[0] == {cause: "is cordoned", nodes: ["cordoned"]}'
expect "a plan heeds selectors and cordons" answers 0 "$is_planned" as_user plan "$WORK/pod.yaml" -l 'pool in (good)'
expect "a fleet is saved" fails_with "Wrote 2 nodes" as_user snapshot "$WORK/saved"
expect "and answers alike" answers 0 "$is_planned and (.unreachable | length) >= 3" "$BERTH" fleet plan "$WORK/pod.yaml" --from "$WORK/saved"

kubectl -n ml run inference --image x --overrides '{"spec": {"nodeName": "cordoned"}}'
expect "a pod's node is taken from the API server" answers 0 '.node == "cordoned" and .pod.name == "inference"' kubectl berth explain -n ml inference
expect "or searched for, by one who may not read the pod" answers 0 '.pod.name == "inference"' as_user explain ml/inference -l pool=good
expect "a pod that does not exist is said so" fails_with "does not exist" kubectl berth explain ml/absent
expect "a user who may not list all pods is told of -n" fails_with "with -n" kubectl berth status --kubeconfig "$WORK/user" --context user
expect "a wrong context is kubectl's error" fails_with "nowhere" kubectl berth status --context nowhere
kubectl -n ml run impostor --image x -l app.kubernetes.io/name=berth --overrides \
  '{"spec": {"nodeName": "a", "containers": [{"name": "a", "image": "x", "ports": [{"name": "http", "containerPort": 1}]}]}}'
expect "another namespace's pod cannot answer for a node" fails_with "several namespaces" kubectl berth status

expect "the user has only read" jq -es 'map(select(.user.username | endswith(":user")) | .verb) | unique == ["get", "list"]' "$WORK/cluster/audit.log"
TMPDIR=$WORK/tmp "$BERTH" fleet status -n berth --node-timeout 1m &
within 30 "a long question has its proxy" compgen -G "$WORK/tmp/*/proxy.sock"
proxy=$(pgrep -P $! kubectl)
kill $!
has_ended() { [ ! -e "/proc/$proxy/fd/1" ] && [ -z "$(ls "$WORK/tmp")" ]; }
within 30 "which ends with it, and leaves no file" has_ended
