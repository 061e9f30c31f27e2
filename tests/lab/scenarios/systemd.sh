# shellcheck shell=bash
# From the .deb, it observes and enforces in its sandbox, survives a hang and a kill, and leaves nothing.
deb=$(echo /lab/dist/berth_*.deb)
volume=/var/lib/kubelet/lab-volume
prefix=/opt/tarball
drop_ins=/run/systemd/system/berth.service.d

# The later scenarios need the lab's own agent, however this one ends.
hand_back() {
  umount "$volume" 2>/dev/null || true
  dpkg -P berth >/dev/null 2>&1 || true
  [ ! -d "$prefix/lib/berth" ] || "$prefix/lib/berth/uninstall.sh" --force || true
  rm -rf "$volume" "$prefix" "$drop_ins" /tmp/tarball /etc/berth/config.yaml
  restart_berth
}
trap '[ $? -eq 0 ] || journalctl -u berth -n 40 --no-pager; hand_back' EXIT

unit() { systemctl show berth --value -p "$1"; }
ready() { systemctl is-active berth && curl -fsS localhost:9478/readyz; }
replaced() { [ "$(unit MainPID)" != "$1" ] && ready; }
all_up() { status_is '.sources | length >= 7 and all(.up)'; }
logged() { journalctl -u berth --since "@$1" -o cat | grep "$2"; }
in_sandbox() { nsenter --mount --target "$(unit MainPID)" "$@"; }
has_volume() { grep "$volume" "/proc/$(unit MainPID)/mountinfo"; }
enforcing() { status_is '.enforcement.channel == "nri"'; }
left_behind() { ls -d "$@" 2>/dev/null || true; }

kubelet_pins no
systemctl stop berth
systemctl reset-failed berth 2>/dev/null || true
rm -rf /var/lib/berth /etc/berth
mkdir -p "$volume"
mount -t tmpfs volume "$volume"

dpkg -i "$deb"
# The lab's own wrapper comes first on PATH.
hash -p /usr/bin/berth berth
within 120 "the package's agent is ready" ready
expect "it is the package's unit" test "$(unit FragmentPath)" = /usr/lib/systemd/system/berth.service
expect "it starts at boot" systemctl is-enabled berth
expect "its system calls are filtered" grep -qE '^Seccomp:\s2' "/proc/$(unit MainPID)/status"
expect "it cannot write to /usr" not in_sandbox test -w /usr/bin
expect "it can where a device plugin and a feature file go" \
  in_sandbox test -w /var/lib/kubelet/device-plugins -a -w /etc/kubernetes
within 90 "every source is up" all_up
expect "it has a volume that was mounted before it" has_volume
umount "$volume"
expect "and does not keep it mounted" not has_volume

pid=$(unit MainPID)
echo '{mode: enforce, policies: [{policy: closest}]}' >/etc/berth/config.yaml
systemctl reload berth
within 60 "after a reload it enforces through NRI" enforcing
expect "in the same process" test "$(unit MainPID)" = "$pid"
witness pinned "cpu: 2, memory: 64Mi"
within 180 "a pod is pinned from its start" sees pinned '[0-9]-[0-9] [01] [0-9]-[0-9]'
within 60 "Berth knows it" running pinned
cgroup=/sys/fs/cgroup$(container pinned cgroup)
expect "it has never been restarted" test "$(unit NRestarts)" = 0

masks() { grep . /proc/irq/*/smp_affinity_list; }
is_steered() { ! diff /tmp/masks <(masks); }
masks >/tmp/masks
echo '{mode: enforce, policies: [{policy: closest}], steer_interrupts: on}' >/etc/berth/config.yaml
systemctl reload berth
within 60 "the unit may not write interrupts' masks" status_is 'any(.findings[]; .message | contains("Read-only file system"))'
install -D -m 644 /usr/share/berth/steer-interrupts.conf "$drop_ins/steer-interrupts.conf"
systemctl daemon-reload
systemctl restart berth
within 120 "with the drop-in, they leave Berth's own exclusive CPUs" is_steered
pid=$(unit MainPID)

since=$(date +%s)
kill -STOP "$pid"
within 120 "it is back after a hang" replaced "$pid"
expect "which the watchdog ended" logged "$since" 'Watchdog timeout'
# More often than systemd's default limit would allow.
for round in 1 2 3 4 5 6; do
  pid=$(unit MainPID)
  kill -KILL "$pid"
  within 120 "it is back after kill $round" replaced "$pid"
done

pid=$(unit MainPID)
state=$(stat -c %i /var/lib/berth/pod-resources)
dpkg -i "$deb"
within 120 "an upgrade restarts it" replaced "$pid"
within 60 "it enforces again, by the edited config" enforcing
within 90 "with every source up" all_up
expect "the folder that pods mount is the same" test "$(stat -c %i /var/lib/berth/pod-resources)" = "$state"
lines=$(testimony pinned | wc -l)
spoke_again() { [ "$(testimony pinned | wc -l)" -gt "$lines" ]; }
within 30 "the pod has looked again" spoke_again
expect "and has never moved" never_moved pinned

dpkg -P berth
within 30 "removal frees the pod" sees pinned "0-7 0-1"
expect "and gives its quota back" grep -q ^200000 "$cgroup/cpu.max"
expect "and every interrupt its mask" not is_steered
expect "no agent is left" not pgrep -x berth
expect "nor a unit" test "$(unit LoadState)" = not-found
expect "nor a file" test -z "$(left_behind /{etc,var/lib,usr/lib,usr/share,usr/bin}/berth /etc/systemd/system/*/berth.service)"

# The tarball's launcher must pass readiness and the watchdog through, in the same sandbox.
mkdir -p /tmp/tarball
tar -xzf /lab/dist/berth-*-linux-*.tar.gz --strip-components 1 -C /tmp/tarball
PREFIX=$prefix /tmp/tarball/install.sh
hash -p "$prefix/bin/berth" berth
within 120 "the tarball's agent is ready" ready
within 90 "with every source up" all_up
pinged=$(unit WatchdogTimestampMonotonic)
pings() { [ "$(unit WatchdogTimestampMonotonic)" != "$pinged" ] && [ "$(unit NRestarts)" = 0 ]; }
within 30 "it feeds the watchdog" pings
"$prefix/lib/berth/uninstall.sh"
expect "it leaves no unit" test "$(unit LoadState)" = not-found
expect "nor a file" test -z "$(left_behind /{etc,var/lib}/berth && find "$prefix" ! -type d)"
