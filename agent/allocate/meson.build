allocate_sources = files(
  'device_offers.cc',
  'inventory.cc',
  'kubelet_holdings.cc',
)
allocate_uses = [qrm, reconcile]
allocate = declare_dependency(
  link_with: static_library('allocate', allocate_sources, dependencies: allocate_uses),
  dependencies: allocate_uses,
)
