# shellcheck shell=bash
# Pages that lie on the wrong node are found in the kernel's own counts.
pod hungry "cpu: 2, memory: 256Mi, example.com/gpu: 1" "" "/bin/sh, -c, 'dd if=/dev/zero bs=64M count=2 | sleep 9999'"
within 180 "the pod runs" running hungry
within 60 "its memory is beside its GPU" status_is '.usage[0] | .far_from_devices_ratio < 0.2 and any(.resident[]; .bytes > 60e6)'
expect "its throttling and pressure are read" status_is '.usage[0] | .cpu_periods != null and .cpu_pressure_seconds != null'
home=$(container hungry 'numa_nodes[0]')
for pid in $(processes_of hungry); do migratepages "$pid" "$home" $((1 - home)); done
within 60 "remote_memory is raised" has_finding remote_memory hungry
expect "and the memory is far from its GPU" status_is '.usage[0].far_from_devices_ratio > 0.8'
berth status
