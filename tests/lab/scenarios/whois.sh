# shellcheck shell=bash
# whois names a container from its PID, its CPU and its devices.
pod trainer "cpu: 2, memory: 256Mi, example.com/gpu: 1"
within 180 "the pod runs" running trainer
pid=$(processes_of trainer | sed -n 1p)
is_trainer() { berth whois -o json "$@" | jq -e '.pods[0] | .name == "trainer-labnode" and .containers[0].name == "main"'; }

berth whois --pid "$pid"
expect "by PID" is_trainer --pid "$pid"
expect "with its PID inside" jq -e '.container_pid == 1' <(berth whois -o json --pid "$pid")
expect "by CPU" is_trainer --cpu "$(container trainer cpus | grep -oE '^[0-9]+')"
address=$(container trainer 'devices[0].pci_address')
expect "by PCI address" is_trainer --device "$address"
expect "by DRM card" is_trainer --device "$(basename /sys/bus/pci/devices/"$address"/drm/card*)"
expect "with no agent" is_trainer --pid "$pid" --socket /nonexistent
expect "by grpcurl" grep -q trainer-labnode <(grpcurl -plaintext -d "{\"pid\": $pid}" "unix://$BERTH" berth.v1.NodeService/Lookup)
expect "Watch starts with the view" grep -q trainer-labnode <(grpcurl -plaintext -max-time 10 "unix://$BERTH" berth.v1.NodeService/Watch 2>&1)
expect "systemd is nobody's" not berth whois --pid 1
