# shellcheck shell=bash
# A real Prometheus accepts the scrape, and answers the queries in the docs.
pod trainer "cpu: 2, memory: 256Mi, example.com/gpu: 1"
within 180 "the pod runs" running trainer
cat >/tmp/prometheus.yml <<'YAML'
scrape_configs:
  - {job_name: berth, scrape_interval: 5s, static_configs: [{targets: ["127.0.0.1:9478"]}]}
YAML
rm -rf /tmp/tsdb
serve lab-prometheus prometheus --config.file /tmp/prometheus.yml --storage.tsdb.path /tmp/tsdb \
  --web.listen-address 127.0.0.1:9090
trap 'systemctl stop lab-prometheus' EXIT
query() { curl -fsS 127.0.0.1:9090/api/v1/query --data-urlencode "query=$1" | jq -e ".data.result[0] | $2"; }

within 180 "the target is up" query 'up{job="berth"}' '.value[1] == "1"'
expect "two CPUs are assigned" query 'sum(berth_numa_resource_assigned{resource="cpu"})' '.value[1] == "2"'
within 60 "the pod has memory on a node" query berth_container_numa_memory_bytes '.metric.pod == "trainer-labnode"'
expect "a GPU's series can be joined to its owner" query \
  'berth_gpu_owner_info * on (instance, pci_address) group_left (vendor) berth_gpu_info' '.metric.pod == "trainer-labnode"'
expect "promtool finds nothing" bash -c 'curl -fsS localhost:9478/metrics | promtool check metrics'
delete trainer
within 120 "the pod's series end with it" query 'absent({pod="trainer-labnode"})' '.value[1] == "1"'
