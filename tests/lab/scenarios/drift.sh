# shellcheck shell=bash
# A cpuset that is widened behind the kubelet's back is found, and clears when it is restored.
pod victim "cpu: 2, memory: 64Mi"
pod trainer "cpu: 2, memory: 256Mi, example.com/gpu: 1"
within 180 "two pinned pods run" running trainer victim
expect "the node is healthy" berth check
cgroup=/sys/fs/cgroup$(container trainer cgroup)
cpus=$(cat "$cgroup/cpuset.cpus")
mems=$(cat "$cgroup/cpuset.mems")

echo 0-7 >"$cgroup/cpuset.cpus"
within 15 "cpuset_drift is raised" has_finding cpuset_drift trainer
echo 0-1 >"$cgroup/cpuset.mems"
within 15 "mems_drift is raised" has_finding mems_drift trainer
within 30 "cpu_intruder is raised" has_finding cpu_intruder trainer
berth check || true

echo "$cpus" >"$cgroup/cpuset.cpus"
echo "$mems" >"$cgroup/cpuset.mems"
within 15 "all three clear" berth check
