# shellcheck shell=bash
# The live topology: devices on their nodes, free memory, a CPU that goes offline, an interrupt.
berth topology
expect "each node has a GPU and a NIC" status_is \
  '[.topology.devices[] | select(.numa_nodes != []) | [.kind, .numa_nodes[0]]] == [["gpu", 0], ["nic", 0], ["gpu", 1], ["nic", 1]]'
expect "libnuma gives free memory" status_is '[.free_memory[] | select(.bytes > 0)] | length == 2'

trap 'echo 1 >/sys/devices/system/cpu/cpu7/online' EXIT
echo 0 >/sys/devices/system/cpu/cpu7/online
within 15 "an offline CPU is noticed" status_is '.topology.offline_cpus == "7" and any(.findings[]; .kind == "cpu_unknown")'
echo 1 >/sys/devices/system/cpu/cpu7/online
within 15 "and its return" status_is '.topology.offline_cpus == "" and .findings == []'

pod quiet "cpu: 2, memory: 64Mi"
within 180 "a pinned pod runs" running quiet
irq=$(awk '/virtio[0-9]+-requests/ { sub(":", "", $1); print $1 }' /proc/interrupts)
trap 'echo 0 >"/proc/irq/$irq/smp_affinity_list"' EXIT
container quiet cpus | grep -oE '^[0-9]+' >"/proc/irq/$irq/smp_affinity_list"
ls /lab >/dev/null # An interrupt moves only when it next fires, and this is the share's.
within 90 "an interrupt on its CPU is reported" status_is \
  "any(.findings[]; .kind == \"irq_on_exclusive_cpu\" and (.message | contains(\"IRQ $irq\")))"
