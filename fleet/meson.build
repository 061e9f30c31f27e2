fleet_sources = files(
  'check_summary.cc',
  'cluster.cc',
  'kubectl_proxy.cc',
  'label_selector.cc',
  'nodes.cc',
  'plan_summary.cc',
  'refusal_cause.cc',
  'saved_fleet.cc',
  'status_summary.cc',
)
fleet = declare_dependency(
  link_with: static_library('fleet', fleet_sources, dependencies: daemon),
  dependencies: daemon,
)
