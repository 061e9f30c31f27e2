# shellcheck shell=bash
# A cpuset that is widened behind the kubelet's back is found, and clears when it is restored.
pod victim "cpu: 2, memory: 64Mi"
pod trainer "cpu: 2, memory: 256Mi, example.com/gpu: 1"
within 180 "two pinned pods run" running trainer victim
expect "the node is healthy" berth check
cpus=$(container trainer effective_cpus)
mems=$(container trainer effective_mems)

write_cpuset trainer cpus 0-7
within 15 "cpuset_drift is raised" has_finding cpuset_drift trainer
write_cpuset trainer mems 0-1
within 15 "mems_drift is raised" has_finding mems_drift trainer
within 30 "cpu_intruder is raised" has_finding cpu_intruder trainer
berth check || true

write_cpuset trainer cpus "$cpus"
write_cpuset trainer mems "$mems"
if [ "$(cat /lab/node)" = crun ]; then
  # crun throttles a static kubelet's pinned containers, and Berth rightly reports that.
  within 15 "all three clear" status_is 'all(.findings[]; .severity == "info" or .kind == "gpu_throttled")'
else
  within 15 "all three clear" berth check
fi
