placement_sources = files(
  'inventory.cc',
  'kubelet_model.cc',
  'plan.cc',
  'plugin_calls.cc',
  'plugin_host.cc',
)
placement_uses = [config, providers, qrm, reconcile]
placement = declare_dependency(
  link_with: static_library('placement', placement_sources, dependencies: placement_uses),
  dependencies: placement_uses,
)
