# shellcheck shell=bash disable=SC2016
# docs/enforcing.md, step by step through the chart: preview, canary, watch, back out.
# Sourced on the host. The node has no CNI, so it is tainted and its pods use the host's network.
values=(--set "hostNetwork=true,api.server=https://10.0.2.100:6443,image.pullPolicy=Never"
  --set "uninstall.tolerations[0].operator=Exists,kubelet.configDirs={/etc/kubernetes/kubelet.conf.d}")
canary='policies=[{"nodes": {"labels": {"berth-canary": "true"}}, "policy": "closest"}, {"mode": "observe"}]'

rolled_out() { kubectl -n kube-system rollout status daemonset/berth --timeout 300s; }
# usage: release [HELM_ARGUMENT...]
release() { helm upgrade --install berth packaging/helm/berth -n kube-system "${values[@]}" "$@" >/dev/null && rolled_out; }
roll_back() { helm rollback berth 1 -n kube-system && rolled_out; }
mode_is() { on_node "within 120 'the node is in mode $1' status_is '.enforcement.mode == \"$1\"'"; }
start_pods='witness trainer "cpu: 2, memory: 128Mi, example.com/gpu: 1"; witness web "cpu: 200m"
  within 180 "two pods run" running trainer web'

kubectl get namespace lab >/dev/null 2>&1 || kubectl create namespace lab
expect "observing, it becomes Ready" release

echo "-- preview"
expect "a dry run becomes Ready beside the static kubelet" release --set "mode=dry-run,policies[0].policy=closest"
on_node "$start_pods"
on_node 'within 60 "it runs as a shadow" status_is ".enforcement.shadow and any(.pods[].containers[]; (.decision.cpus // \"\") != \"\")"
  within 60 "with no warning or error" berth check
  echo "policies: [{policy: closest}]" | berth plan --running --config -
  expect "and has moved nothing" never_moved trainer'

echo "-- canary"
expect "enforcing for labelled nodes only, it becomes Ready" \
  release --set mode=enforce,readNodeLabels=true,api.watch=true,cpuResource=berth.dev/cpu --set-json "$canary"
mode_is observe
on_node 'within 60 "the unlabelled node has no finding" berth check
  delete trainer web
  within 180 "it is drained" status_is "all(.pods[]; .namespace != \"lab\")"
  kubelet_pins no'
has_tokens() { kubectl get node labnode -o json | jq -e '.status.allocatable["berth.dev/cpu"] | tonumber > 0'; }
within 120 "the scheduler can count its CPU tokens" has_tokens
kubectl label node labnode berth-canary=true
on_node 'within 120 "labelled, it enforces through NRI" status_is ".enforcement.channel == \"nri\""'
on_node "$start_pods"

echo "-- watch"
on_node 'within 30 "the trainer is pinned" sees trainer "(2-3 0|4-5 1)"
  expect "the history has the new mode" grep "mode .*from observe to enforce, since the Node" <(berth history)
  expect "and the move" grep "moved .*lab/trainer-labnode/main" <(berth history)
  expect "the read-only socket refuses a release" not berth release --all --socket /var/lib/berth/pod-resources/read-only/kubelet.sock
  berth release lab/trainer-labnode
  within 30 "one pod is released" sees trainer "0-7 0-1"
  berth resume lab/trainer-labnode
  within 30 "and resumed" sees trainer "(2-3 0|4-5 1)"'

echo "-- back out"
left='any(.findings[]; .kind == \"pins_left\") and any(.pods[].containers[]; .leftover_pin and .cpus != \"\")'
kubectl label node labnode berth-canary-
mode_is observe
on_node "within 60 'without the label, the pins are reported' status_is \"$left\""
expect "a rollback before the release becomes Ready" roll_back
asks_for_socket='any(.findings[]; .remedy | contains(\"set runtime.enabled\"))'
on_node "within 60 'the pins are still reported, with no runtime socket' status_is \"$left and $asks_for_socket\"
  expect 'and cannot be released' not berth release --all"
expect "with the socket, it becomes Ready" release --set runtime.enabled=true
on_node 'within 60 "the pins are listed" berth release --all --dry-run
  berth release --all
  within 30 "the pinned pod has all CPUs again" sees trainer "0-7 0-1"
  within 30 "and so has the shared one" sees web "0-7 0-1"
  within 60 "nothing is left to report" berth check
  delete trainer web'
expect "it uninstalls" helm uninstall berth -n kube-system --timeout 8m
