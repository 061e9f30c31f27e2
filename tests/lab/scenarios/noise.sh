# shellcheck shell=bash
# A unit, another pod's container and a NIC that disturb a polling pod are named. A quiet pod raises nothing.
nic=0000:42:00.0
confine_host() {
  local unit
  for unit in system.slice user.slice init.scope; do systemctl set-property --runtime "$unit" "AllowedCPUs=$1"; done
}
trap '[ $? -eq 0 ] || berth noise --for 3s; systemctl stop backup flood 2>/dev/null || true; confine_host 0-7; aim_interrupts "$nic" 0-7' EXIT
names() { { berth check -o json || true; } | jq -e "any(.findings[]; .kind == \"$1\" and .pod == \"dpdk-labnode\" and (.message | test(\"$2\")))"; }

restart_berth '{noise_interval: 5s}'
pod dpdk "cpu: 1, memory: 64Mi" "" "/bin/sh, -c, '$SPIN'"
within 180 "a polling pod runs" running dpdk
cpu=$(container dpdk cpus)

serve backup -p "CPUAffinity=$cpu" sh -c "$SPIN"
within 120 "a spinning service is named" names cpu_noise 'backup.service .sh, pid'
berth noise lab/dpdk-labnode --for 5s | tee /tmp/noise
expect "and by the command, with the host's tuning" grep -zq 'backup.service.*system.slice may use CPUs 0-7' /tmp/noise
expect "whois shows it" grep -q backup.service <(berth whois --cpu "$cpu")
systemctl stop backup

pod other "cpu: 500m, memory: 64Mi" "" "/bin/sh, -c, '$SPIN'"
within 180 "another pod runs" running other
# The kubelet writes a shared container's cpuset once more, up to 10 s after the container starts.
intruder_is_named() { write_cpuset other cpus "$cpu" && names cpu_noise lab/other-labnode/main; }
within 120 "its container is named" intruder_is_named
delete other

flood_nic "$nic"
aim_interrupts "$nic" "$cpu"
within 120 "a flooded NIC is named" names irq_on_exclusive_cpu "IRQ [0-9]+ $(basename "/sys/bus/pci/devices/$nic"/net/*)"
berth noise --for 3s
systemctl stop flood

# The NIC's idle interrupts stay aimed at the pod.
confine_host "$(seq 0 7 | grep -vx "$cpu" | paste -sd,)"
is_quiet() { status_is '(.pods | length) == 1 and all(.findings[]; .kind == "split_core")'; }
within 120 "the findings end" is_quiet
restart_berth '{}'
began=$(date -u +%FT%TZ)
sleep 300
berth noise --for 3s
raised() { berth history --since "$began" -o json | jq -e '[.events[] | select(.type == "raised")] | select(. != [])'; }
expect "it has been measured" status_is '.noise.containers[0].waited_seconds != null'
expect "a quiet pod has raised nothing for five minutes" not raised
