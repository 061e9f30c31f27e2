# shellcheck shell=bash
# containerd restarts under the agent.
pod trainer "cpu: 2, memory: 256Mi"
within 180 "the pod runs" running trainer
since=$(mark)
agent=$(systemctl show -P MainPID berth)
runtime_is() { status_is ".sources[] | select(.name == \"runtime\") | .up == $1"; }

systemctl stop containerd
within 15 "the runtime is seen to be down" runtime_is false
expect "the pod is still shown" running trainer
systemctl start containerd
within 60 "it is back" runtime_is true
pod later "cpu: 2, memory: 64Mi"
within 240 "a new pod is seen, with its cgroup" running later
expect "the agent is the same process" test "$(systemctl show -P MainPID berth)" = "$agent"
expect "there was no false alarm" no_alarm_since "$since"
