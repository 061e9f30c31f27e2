# shellcheck shell=bash disable=SC2016
# Claims that the real scheduler allocates and the real kubelet prepares. Sourced on the host.
# Berth does not know the cards' driver, and so goes by their device nodes. It knows the NICs'.
nic_driver=sriovnetwork.k8snetworkplumbingwg.io
# The kubelet must forget the device plugins, or Berth reports after a minute that they offer nothing.
on_node "restart_berth '{}'
  systemctl stop gpu-plugin nic-plugin kubelet
  rm /var/lib/kubelet/device-plugins/kubelet_internal_checkpoint
  restart_kubelet
  serve card-driver /opt/berth/lab-dra-driver card.example.com /lab/kubelet.kubeconfig left=0000:41:00.0 right=0000:81:00.0
  serve nic-driver /opt/berth/lab-dra-driver $nic_driver /lab/kubelet.kubeconfig"

# usage: publish DRIVER CLASS DEVICE_ON_NODE_0 DEVICE_ON_NODE_1
publish() {
  kubectl apply -f - <<YAML
apiVersion: resource.k8s.io/v1
kind: ResourceSlice
metadata: {name: $2}
spec:
  driver: $1
  nodeName: labnode
  pool: {name: labnode, generation: 1, resourceSliceCount: 1}
  devices: [{name: $3, attributes: {socket: {int: 0}}}, {name: $4, attributes: {socket: {int: 1}}}]
---
apiVersion: resource.k8s.io/v1
kind: DeviceClass
metadata: {name: $2}
spec: {selectors: [{cel: {expression: "device.driver == '$1'"}}]}
YAML
}
# The kubelet deletes the slices whenever it starts.
publish_all() { publish card.example.com cards left right && publish "$nic_driver" nics 0000-42-00-0 0000-82-00-0; }

# usage: claim NAME CLASS DRIVER SOCKET
claim() {
  kubectl apply -f - <<YAML
apiVersion: resource.k8s.io/v1
kind: ResourceClaim
metadata: {name: $1}
spec: {devices: {requests: [{name: r, exactly: {deviceClassName: $2, selectors: [{cel: {expression: "device.attributes['$3'].socket == $4"}}]}}]}}
YAML
}

# usage: claimant NAME CLAIM RESOURCES [CONTAINER_CLAIMS]
# It prints its CPUs and memory nodes as it starts.
claimant() {
  kubectl apply -f - <<YAML
apiVersion: v1
kind: Pod
metadata: {name: $1}
spec:
  hostNetwork: true
  terminationGracePeriodSeconds: 1
  automountServiceAccountToken: false
  tolerations: [{operator: Exists}]
  resourceClaims: [{name: device, resourceClaimName: $2}]
  containers:
  - name: main
    image: lab.local/busybox:1
    imagePullPolicy: Never
    command: [/bin/sh, -c, 'while read -r k v; do case \$k in *_allowed_list:) echo \$v;; esac; done </proc/self/status; sleep 9999']
    resources: {$3, claims: [${4-"{name: device}"}]}
YAML
  within 240 "$1 runs" kubectl wait "pod/$1" --for=jsonpath='{.status.phase}'=Running --timeout=5s
}

pinned='limits: {cpu: 2, memory: 64Mi}'
shared='requests: {cpu: 100m}'

shows_claims() {
  on_node 'is_far() { { berth check -o json "$@" || true; } | jq -e "any(.findings[]; .kind == \"numa_misaligned\" and .pod == \"far\")"; }
    holders() { berth whois --device 0000:81:00.0 -o json "$@" | jq -e "[.pods[].name] == [\"far\", \"sharer\"]"; }
    within 60 "the pod that is a socket away from its card is found" is_far
    within 60 "the shared claim shows both holders" holders
    within 60 "a NIC that no container names is its pod'"'"'s" status_is \
      ".pods[] | select(.name == \"router\") | .containers[0].devices[0].pci_address == \"0000:82:00.0\""
    berth check || true
    # The pod that shares the card is not pinned, so its memory may well lie far from the card.
    expect "there is no other alarm" status_is \
      "all(.findings[]; .severity == \"info\" or .pod == \"far\" or .kind == \"gpu_remote_memory\")"
    rm -rf /tmp/claims && berth snapshot /tmp/claims
    expect "a snapshot has the finding" is_far --from /tmp/claims
    expect "and both holders" holders --from /tmp/claims'
}

publish_all
claim card cards card.example.com 1
claim nic nics "$nic_driver" 1
claimant far card "$pinned"
claimant sharer card "$shared"
claimant router nic "$shared" ""
shows_claims
on_node 'expect "the owner is shown" grep "labnode/right@1 (claim card)" <(berth status)'

echo "-- through a restart of the kubelet"
on_node restart_kubelet
shows_claims

echo "-- enforcing, with the API source"
kubectl delete pods --all >/dev/null
on_node 'has_four_devices() { true; }
  kubelet_pins no
  restart_berth "{mode: enforce, policies: [{policy: closest}], watch_api: true, kubeconfig: /lab/kubelet.kubeconfig, node_name: labnode}"
  within 60 "it enforces through NRI" status_is ".enforcement.channel == \"nri\""'
publish_all
claim near-card cards card.example.com 0
claimant beside card "$pinned"
claimant beside-nic nic "$pinned" ""
claimant beside-other near-card "$pinned"
on_node 'first_saw() { cut -d" " -f4 /var/log/pods/default_"$1"_*/main/0.log | xargs | tee /dev/stderr | grep -xE "$2"; }
  within 30 "a pod starts beside its claimed card" first_saw beside "(4-5|6-7) 1"
  within 30 "or its NIC" first_saw beside-nic "(4-5|6-7) 1"
  within 30 "and one with the other card on the other socket" first_saw beside-other "2-3 0"
  within 60 "the slices add attributes" status_is "any(.pods[].containers[].devices[]; .attributes.socket == \"1\")"
  restart_kubelet
  within 60 "the pins hold through a restart of the kubelet" status_is "[.pods[].containers[] | select(.alignment == \"numa\" and (.devices | length) == 1)] | length == 3"
  expect "with no warning" berth check'
kubectl delete pods --all >/dev/null
