# shellcheck shell=bash
# Beside a static kubelet, Berth refuses to enforce, and can repair the kubelet's own assignment.
restart_berth '{mode: enforce, repair: true, policies: [{policy: closest}]}'
within 30 "it refuses to enforce" status_is 'any(.findings[]; .kind == "enforcement_refused")'
witness pinned "cpu: 2, memory: 64Mi"
within 180 "the kubelet pins a pod" running pinned
given=$(container pinned cpus)
write_cpuset pinned cpus 0-7
within 20 "it has drifted" sees pinned 0-7
within 60 "and is repaired" sees pinned "$given"
