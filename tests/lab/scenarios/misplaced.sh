# shellcheck shell=bash
# A pod with a GPU on the other socket is found: by the agent, by a one-shot read and in a snapshot.
expect "the empty node is healthy" berth check
pod both-gpus "cpu: 2, memory: 128Mi, example.com/gpu: 2"
within 180 "the pod runs" running both-gpus
expect "it is reported" has_finding numa_misaligned both-gpus
berth check || expect "check exits with 1" test $? -eq 1
expect "a one-shot read agrees" grep -q 'warning  numa_misaligned' <(berth check --socket /nonexistent)
rm -rf /tmp/snapshot
berth snapshot /tmp/snapshot
expect "so does a snapshot" grep -q 'warning  numa_misaligned' <(berth check --from /tmp/snapshot)
expect "which has the same machine" diff <(berth topology -o json) <(berth topology -o json --from /tmp/snapshot)
delete both-gpus
within 120 "the finding ends with the pod" berth check
