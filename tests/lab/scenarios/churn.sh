# shellcheck shell=bash
# Twenty pods, some with init containers, and a restart of the device plugin raise no false alarm.
# The pods are sized so that the kubelet can always place them well.
since=$(mark)
pod resident "example.com/nic: 1"
pod bystander ""
within 180 "two long-lived pods run" running resident bystander
for round in 1 2 3 4 5; do
  pod "gpu-$round" "cpu: 2, memory: 64Mi, example.com/gpu: 1" "cpu: 2, memory: 64Mi"
  pod "pinned-$round" "cpu: 2, memory: 64Mi"
  pod "shared-$round" "cpu: 100m, memory: 64Mi" "cpu: 2, memory: 64Mi"
  pod "plain-$round" ""
  names=("gpu-$round" "pinned-$round" "shared-$round" "plain-$round")
  within 240 "round $round runs" running "${names[@]}"
  if [ "$round" -eq 3 ]; then
    expect "an init container's CPUs are shown" status_is '.kubelet.unlisted_cpus != ""'
    systemctl stop gpu-plugin nic-plugin
    within 60 "the devices are gone" status_is '.allocatable_devices == []'
    start_plugins
    within 60 "and back" status_is '(.allocatable_devices | length) == 4'
  fi
  delete "${names[@]}"
  within 240 "round $round is gone" status_is '(.pods | length) == 2 and .kubelet.unlisted_cpus == ""'
done
expect "there was no false alarm" no_alarm_since "$since"
