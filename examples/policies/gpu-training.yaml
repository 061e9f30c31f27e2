# GPU training. Each trainer gets whole cores and memory beside its GPUs, and the rest of the node
# runs on what is left.
policies:
  - nodes: {gpu_product: ".*"}
    policy: closest
    options: {reserved_memory: 1Gi}
    rules:
      - name: training
        match: {namespace: "ml(-.*)?", qos: Guaranteed}
        # A job that depends on GPUDirect RDMA can ask with berth.dev/align: pcie-switch.
        allow: [align, nic_bandwidth]
      - name: others
        class: shared_cores

  # The nodes of the fleet that have no GPU.
  - policy: closest
