# A config that the released version accepts, with the keys that only a file can have.
policies:
  - nodes: {gpu_product: '.*', labels: {pool: training}}
    policy: closest
    options: {reserved_cpus: 0, reserved_memory: 1Gi, strict_cpu_reservation: true}
    nic_speeds: {'.*': 100G}
    rules:
      - name: pipelines
        match: {namespace: telco, pod: 'upf-.*', container: main, labels: {app: upf}}
        class: dedicated_cores
        smt_sharing: true
        nic_bandwidth: 50G
        on_failure: fail
        groups: [{name: rx, cpus: 2, example.com/rdma: 1, align: pcie-switch, nic_bandwidth: 10G}]
      - {name: databases, match: {namespace: db}, whole_nodes: true}
      - name: training
        match: {namespace: 'ml(-.*)?', qos: Guaranteed}
        align: socket
        allow: [align, nic_bandwidth, groups]
  - nodes: {labels: {pool: mixed}}
    policy: pools
    options: {headroom: 1.5}
    pools:
      web: {min_cpus: 4, max_cpus: 16}
    rules:
      - {name: daemons, match: {namespace: kube-system}, class: system_cores}
      - {name: web, match: {namespace: web}, pool: web}
      - {name: batch, match: {qos: BestEffort}, class: reclaimed_cores}
      - {name: others, allow: {class: shared_cores|reclaimed_cores}}
  - nodes: {name: 'old-.*'}
    policy: static
    options:
      kubelet_version: '1.34'
      cpu_policy: static
      memory_policy: Static
      topology_policy: numeric
      topology_scope: pod
      full_pcpus_only: true
      distribute_cpus_across_numa: false
      align_by_socket: false
      distribute_cpus_across_cores: false
      prefer_align_cpus_by_uncorecache: false
      strict_cpu_reservation: false
      prefer_closest_numa_nodes: true
      max_allowable_numa_nodes: 8

devices:
  - {name: example.com/gpu, vendor: nvidia, product: '.*H100.*', pci_id: '10de:2330', nvidia: env}
  - {name: example.com/render, driver: i915, shares: 4, policy: balanced}
  - {name: example.com/gpu-monitoring, vendor: nvidia, monitoring: true}

profiles:
  - {name: one}
  - {name: llama-70b-tp4, product: [H100, H200], count: 4, memory: 80G, link: nvlink, cpus: 16}

# Every kind of finding, since a config that names one which is gone would stop the agent.
silence:
  - {kind: split_core, namespace: telco, pod: 'upf.*'}
  - {kind: numa_misaligned}
  - {kind: cpu_conflict}
  - {kind: cpu_unknown}
  - {kind: device_numa_mismatch}
  - {kind: device_numa_unknown}
  - {kind: device_lost}
  - {kind: cpuset_drift}
  - {kind: mems_drift}
  - {kind: cpu_intruder}
  - {kind: remote_memory}
  - {kind: gpu_nic_distant}
  - {kind: pcie_link_degraded}
  - {kind: irq_on_exclusive_cpu}
  - {kind: gpu_unassigned_use}
  - {kind: device_offer_refused}
  - {kind: enforcement_refused}
  - {kind: placement_failed}
  - {kind: placement_incomplete}
  - {kind: placement_blocked}
  - {kind: placement_contested}
  - {kind: placement_outdated}
  - {kind: exclusive_throttled}
  - {kind: ledger_unsaved}
