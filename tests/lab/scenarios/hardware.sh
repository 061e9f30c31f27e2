# shellcheck shell=bash
# The live topology: devices on their nodes, free memory, and a CPU that goes offline.
berth topology
expect "each node has a GPU and a NIC" status_is \
  '[.topology.devices[] | select(.numa_nodes != []) | [.kind, .numa_nodes[0]]] == [["gpu", 0], ["nic", 0], ["gpu", 1], ["nic", 1]]'
expect "libnuma gives free memory" status_is '[.free_memory[] | select(.bytes > 0)] | length == 2'

trap 'echo 1 >/sys/devices/system/cpu/cpu7/online' EXIT
echo 0 >/sys/devices/system/cpu/cpu7/online
within 15 "an offline CPU is noticed" status_is '.topology.offline_cpus == "7" and any(.findings[]; .kind == "cpu_unknown")'
echo 1 >/sys/devices/system/cpu/cpu7/online
within 15 "and its return" status_is '.topology.offline_cpus == "" and .findings == []'
