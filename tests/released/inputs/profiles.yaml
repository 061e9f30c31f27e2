profiles:
  - {name: one, count: 1, cpus: 1}
  - {name: pair, count: 2, link: any}
  - {name: large-memory, vendor: nvidia, memory: 80G}
  - {name: other-model, product: [H100, H200], pci_id: '10de:ffff', count: 64, link: nvlink}
