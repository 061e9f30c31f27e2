# shellcheck shell=bash
# Steering keeps a flooded NIC off a pod's CPUs, also beside irqbalance, and gives every mask back.
nic=0000:42:00.0
trap '[ $? -eq 0 ] || berth check || true; systemctl stop flood irqbalance; berth release --all; aim_interrupts "$nic" 0-7' EXIT

masks() { grep . /proc/irq/*/smp_affinity_list; }
# usage: count_on CPUS   Of the NIC's interrupts. CPUS is a range.
count_on() {
  local number
  for number in $(interrupts_of "$nic"); do
    cut -d, -f"$((${1%-*} + 1))-$((${1#*-} + 1))" "/sys/kernel/irq/$number/per_cpu_count"
  done | tr , '\n' | awk '{ sum += $1 } END { print sum }'
}
# usage: stays_off SECONDS   The NIC fires all that time, and never on the pod's CPUs.
stays_off() {
  local own all
  own=$(count_on "$cpus") all=$(count_on 0-7)
  sleep "$1"
  [ "$(count_on "$cpus")" -eq "$own" ] && [ "$(count_on 0-7)" -gt $((all + 10 * $1)) ]
}
# usage: irqbalance_bans HEX_MASK
irqbalance_bans() {
  # shellcheck disable=SC2016
  perl -MIO::Socket::UNIX -e '$s = IO::Socket::UNIX->new($ARGV[0]) or die; print $s "setup"; print <$s>' \
    /run/irqbalance/*.sock | tee /dev/stderr | grep -aE "BANNED [0,]*$1\b"
}
kill_and_release() {
  systemctl kill --signal KILL berth
  within 30 "the agent is dead" not pgrep -x berth
  berth release --all
}

pod dpdk "cpu: 2, memory: 64Mi"
within 180 "a pinned pod runs" running dpdk
cpus=$(container dpdk cpus)
flood_nic "$nic"
aim_interrupts "$nic" "$cpus"
expect "the NIC fires on the pod's CPUs" not stays_off 3
masks >/tmp/masks

restart_berth '{steer_interrupts: dry-run}'
within 90 "a dry run lists the moves" status_is 'any(.findings[]; .kind == "irq_would_move")'
expect "and changes nothing" diff /tmp/masks <(masks)
restart_berth '{steer_interrupts: on}'
within 90 "with steering, its counts there stop growing" stays_off 3
within 60 "the disk's managed queues are reported" status_is 'any(.findings[]; .kind == "irq_not_steered" and .severity == "info")'
berth check
kill_and_release
expect "after a kill and a release, every mask is as it was" diff /tmp/masks <(masks)

echo "-- beside irqbalance"
systemctl start irqbalance
restart_berth
berth resume
banned=$(printf %x $((3 << ${cpus%-*})))
within 90 "irqbalance is told" irqbalance_bans "$banned"
systemctl restart irqbalance
within 60 "and again after its restart" irqbalance_bans "$banned"
within 60 "the NIC leaves the pod's CPUs" stays_off 3
expect "and stays off through three of its passes" stays_off 32
expect "with no warning" berth check
kill_and_release
within 30 "a release lifts the ban" irqbalance_bans 0
restart_berth '{}'
