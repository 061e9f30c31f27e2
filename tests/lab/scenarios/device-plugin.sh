# shellcheck shell=bash
# The real kubelet takes Berth as the plugin for the DRM cards.
offer() {
  restart_berth "{mode: enforce, gpu_interval: 2s, policies: [{policy: closest}],
    devices: [{name: lab.example/card, pci_id: '1234:1111', shares: 2, policy: $1}]}"
}
offers() { status_is "[.allocatable_devices[] | select(.resource == \"lab.example/card\")] | length == $1"; }
# shellcheck disable=SC2016
user() { pod "$1" "lab.example/card: ${3:-1}, $2" "" '/bin/sh, -c, "while :; do while read -r k v; do [ $k != Cpus_allowed_list: ] || echo $v /dev/dri/*; done </proc/self/status; sleep 2; done"'; }
card_of() { testimony "$1" | tail -n 1 | cut -d' ' -f2-; }
empty() { status_is '.pods == []'; }
driver=$(readlink -f /sys/bus/pci/devices/0000:81:00.0/driver)
unaligned=/etc/kubernetes/kubelet.conf.d/30-unaligned.conf
hand_back() {
  echo 0000:81:00.0 >"$driver/bind" 2>/dev/null || true
  rm -f "$MANIFESTS"/* "$unaligned"
  restart_berth '{}'
  start_plugins
  restart_kubelet
}
trap hand_back EXIT

kubelet_pins no
# With a topology policy, the kubelet picks the NUMA node before it asks, and each has one card.
printf 'apiVersion: kubelet.config.k8s.io/v1beta1\nkind: KubeletConfiguration\ntopologyManagerPolicy: none\n' >"$unaligned"
restart_kubelet
offer balanced
within 60 "cards that another plugin offers are refused" status_is 'any(.findings[]; .kind == "device_offer_refused")'
expect "and not offered" offers 0
systemctl stop gpu-plugin
within 60 "that plugin has gone" status_is '.allocatable_devices | length == 2'
offer balanced
within 60 "the kubelet has four shares, on their nodes" status_is \
  '[.allocatable_devices[] | select(.resource == "lab.example/card") | .plugin_numa_nodes[]] == [0, 0, 1, 1]'
within 60 "it enforces" status_is '.enforcement.channel == "nri"'

user first "cpu: 2, memory: 64Mi"
within 180 "a pod has one card" sees first '[0-9-]+ /dev/dri/card[0-9]'
user second "cpu: 2, memory: 64Mi"
within 180 "and so has a second" sees second '[0-9-]+ /dev/dri/card[0-9]'
expect "balanced gave them different cards" test "$(card_of first)" != "$(card_of second)"
for name in first second; do
  read -r cpus card < <(first_saw "$name")
  node=$(cat "/sys/class/drm/${card##*/}/device/numa_node")
  expect "$name started on CPUs $cpus, beside $card on node $node" test "$((${cpus%-*} / 4)) $((${cpus#*-} / 4))" = "$node $node"
done

within 60 "Berth knows them" running first second
echo '{mode: enforce, policies: [{policy: closest}]}' >/etc/berth/config.yaml
refused() { journalctl -u berth -I -o cat | grep 'would be taken away'; }
within 30 "a reload that takes their cards away is refused" refused

restart_kubelet
expect "it has the four shares again" offers 4
expect "the pods are as they were" running first second
delete first second
within 180 "they have gone" empty

offer packed
within 60 "a restarted Berth registers again" offers 4
user third "cpu: 100m"
within 180 "a third pod runs" sees third '[0-9-]+ /dev/dri/card[0-9]'
user fourth "cpu: 100m"
within 180 "and a fourth" sees fourth '[0-9-]+ /dev/dri/card[0-9]'
expect "packed gave them one card" test "$(card_of third)" = "$(card_of fourth)"
delete third fourth
within 180 "they have gone" empty
user both "cpu: 100m" 2
within 180 "two shares are two cards, even so" sees both '[0-9-]+ /dev/dri/card[0-9] /dev/dri/card[0-9]'
delete both
within 180 "it has gone" empty

echo 0000:81:00.0 >"$driver/unbind"
within 30 "an unbound card is unhealthy" offers 2
echo 0000:81:00.0 >"$driver/bind"
within 30 "and healthy once it is bound again" offers 4
