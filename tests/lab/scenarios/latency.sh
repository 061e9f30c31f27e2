# shellcheck shell=bash
# One client finds Berth's cached List quicker than the kubelet's, and the agent keeps off a pod's CPUs.
pod pinned "cpu: 2, memory: 64Mi, example.com/gpu: 1"
for number in 1 2 3 4; do pod "plain$number" ""; done
within 240 "five pods run" running pinned plain{1..4}

read -r kubelet_median kubelet_p99 median p99 < <(LD_LIBRARY_PATH=/opt/berth/lib /opt/berth/lab-list-latency "$KUBELET" "$BERTH")
echo "List in microseconds, median and p99: the kubelet $kubelet_median, $kubelet_p99; Berth $median, $p99"
expect "Berth's median is below the kubelet's" test "$median" -lt "$kubelet_median"

as_lines() { tr , '\n' | awk -F- '{ for (cpu = $1; cpu <= $NF; cpu++) print cpu }' | sort -u; }
keeps_off() {
  local agent
  agent=$(systemctl show --value -p MainPID berth)
  [ -z "$(comm -12 <(container pinned cpus | as_lines) \
    <(awk '/^Cpus_allowed_list/ { print $2 }' "/proc/$agent"/task/*/status | as_lines))" ]
}
expect "the pod has CPUs of its own" test "$(container pinned cpus | as_lines | wc -l)" -eq 2
expect "no thread of the agent may run on them" keeps_off
