# shellcheck shell=bash
# Through NRI, a container's first command is beside its GPU, and it stays there through everything.
enforce nri '{policy: closest}'
witness web "cpu: 200m"
within 180 "a shared pod sees all CPUs" sees web "0-7 0-1"
witness trainer "cpu: 2, memory: 128Mi, hugepages-2Mi: 8Mi, example.com/gpu: 1"
within 180 "the GPU pod runs" sees trainer '[0-9-]+ [01]'
# The kubelet picks the GPU.
within 60 "Berth knows it" running trainer
if [ "$(container trainer 'devices[0].numa_nodes[0]')" = 0 ]; then
  mine="2-3 0" rest=0-1,4-7 next="4-5 1" left=0-1,6-7 after=0-3,6-7
else
  mine="4-5 1" rest=0-3,6-7 next='(2-3 0|6-7 1)' left='(0-1,6-7|0-3)' after='(0-1,4-7|0-5)'
fi
expect "its first command was beside its GPU, and was told so" test "$(first_saw trainer)" = "$mine ${mine% *}"
within 20 "the shared pod has left" sees web "$rest 0-1"
expect "its quota is lifted" quota_is trainer none
expect "List has its CPUs" jq -e 'any(.podResources[].containers[]; (.cpuIds | length) == 2)' <(ask "$BERTH" List)
berth explain lab/trainer-labnode

systemctl daemon-reload
systemctl restart kubelet
within 120 "the kubelet has restarted" status_is '.kubelet.settling'
within 120 "and settled" status_is '.kubelet.settling | not'
systemctl restart containerd
reconnected() { [ "$(journalctl -u berth -I -o cat | grep -c 'NRI is connected')" -ge 2 ]; }
within 120 "NRI is connected again" reconnected
systemctl kill -s KILL berth
witness late "cpu: 2, memory: 64Mi"
within 180 "a pod that starts while Berth is down is not pinned" sees late "0-7 0-1"
restart_berth
within 60 "it is adopted" sees late "$next"
within 30 "and the shared pod leaves its CPUs too" sees web "$left"
expect "the GPU pod has never moved" never_moved trainer

write_cpuset trainer cpus 0-7
within 30 "drift is repaired" grep -x "Cpus_allowed_list:.${mine% *}" "/proc/$(processes_of trainer | sed -n 1p)/status"
within 60 "the node is healthy" berth check
delete trainer
within 120 "the shared pod gets the CPUs back" sees web "$after"

berth release --all
within 30 "release frees the pinned pod" sees late "0-7 0-1"
within 30 "and the shared one" sees web "0-7 0-1"
expect "and gives the quota back" quota_is late 200000
berth resume
within 60 "resume pins it again" sees late "(2-3 0|4-5 1)"
