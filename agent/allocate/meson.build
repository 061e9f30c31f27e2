allocate_sources = files(
  'adoption.cc',
  'allocation_details.cc',
  'allocator.cc',
  'container_changes.cc',
  'container_creation.cc',
  'container_request.cc',
  'context.cc',
  'device_offers.cc',
  'device_requests.cc',
  'engine_cache.cc',
  'inventory.cc',
  'kubelet_holdings.cc',
  'ledger.cc',
  'ledger_findings.cc',
  'ledger_saver.cc',
  'placement_gate.cc',
  'placing.cc',
  'policy_answers.cc',
  'release_command.cc',
  'repair.cc',
)
allocate_uses = [qrm, reconcile]
allocate = declare_dependency(
  link_with: static_library('allocate', allocate_sources, dependencies: allocate_uses),
  dependencies: allocate_uses,
)
