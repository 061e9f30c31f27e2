# shellcheck shell=bash
# Berth's replies equal the kubelet's while pods come and go, as grpcurl reads them.
within 30 "the replies are equal with no pods" same_as_kubelet
pod trainer "cpu: 2, memory: 256Mi, hugepages-2Mi: 16Mi, example.com/gpu: 1, example.com/nic: 1"
pod plain ""
within 180 "two pods run" running trainer plain
within 30 "the replies are equal" same_as_kubelet
expect "the trainer's CPUs are in them" grep -q cpuIds <(ask "$BERTH" List)
expect "Get finds it, through reflection" grpcurl -plaintext -d '{"pod_name": "trainer-labnode", "pod_namespace": "lab"}' \
  "unix://$BERTH" v1.PodResourcesLister/Get
expect "the health service answers" grep -q '"SERVING"' <(grpcurl -plaintext "unix://$BERTH" grpc.health.v1.Health/Check)
expect "the kubelet's config and its drop-in are read" status_is \
  '.kubelet | .cpu_policy == "static" and .topology_policy == "best-effort" and .topology_scope == "container" and .reserved_cpus == "0"'
berth status

delete trainer
pod second "cpu: 1, memory: 64Mi, example.com/nic: 1"
within 180 "one pod has gone and another come" status_is '[.pods[].name] == ["plain-labnode", "second-labnode"]'
within 30 "the replies are equal again" same_as_kubelet
