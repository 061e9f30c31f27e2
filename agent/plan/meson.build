plan_sources = files(
  'in_force.cc',
  'kubelet_model.cc',
  'manifest.cc',
  'plan.cc',
  'profiles.cc',
)
plan_uses = [allocate, config, providers]
plan = declare_dependency(
  link_with: static_library('plan', plan_sources, dependencies: plan_uses),
  dependencies: plan_uses,
)
