# DPDK. A forwarder's polling cores, hugepages and NICs are on one NUMA node, or it does not start.
policies:
  - policy: closest
    options: {strict_cpu_reservation: true}
    rules:
      - name: dataplane
        match: {labels: {app.kubernetes.io/component: dataplane}, qos: Guaranteed}
        class: dedicated_cores
        align: numa
        on_failure: fail
        # A pod with a pipeline on each node can list them in berth.dev/groups.
        allow: [groups, nic_bandwidth]
      - name: control-plane
        class: shared_cores
