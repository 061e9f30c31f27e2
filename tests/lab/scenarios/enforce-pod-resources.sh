# shellcheck shell=bash
# The containers of a pod with pod-level resources get no CPUs of their own, as under the kubelet.
bare='image: "lab.local/busybox:1", imagePullPolicy: Never'
for channel in nri cri; do
  enforce "$channel" '{policy: closest}'
  cat >/tmp/pod.yaml <<YAML
apiVersion: v1
kind: Pod
metadata: {name: whole-$channel, namespace: lab}
spec:
  hostNetwork: true
  terminationGracePeriodSeconds: 1
  resources: {requests: {cpu: 2, memory: 256Mi}, limits: {cpu: 2, memory: 256Mi}}
  containers: [{name: a, $bare}, {name: b, $bare}, {name: main, $bare}]
YAML
  mv /tmp/pod.yaml "$MANIFESTS/whole-$channel.yaml"
  within 180 "Berth has decided for its three containers, through $channel" status_is \
    '[.pods[].containers[] | select(.state == "running" and .decision != null and .effective_cpus != null)] | length == 3'
  expect "the pod is Guaranteed" status_is '.pods[0].qos_class == "Guaranteed"'
  expect "all three are shared" status_is 'all(.pods[0].containers[]; .cpus == "" and .effective_cpus == "0-7")'
  expect "and keep the quota" quota_is "whole-$channel" 200000
  delete "whole-$channel"
  within 120 "the node is empty" status_is '.pods == []'
done
