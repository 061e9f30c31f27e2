plan_sources = files(
  'asked_policy.cc',
  'in_force.cc',
  'kubelet_model.cc',
  'manifest.cc',
  'plan.cc',
  'plan_running.cc',
  'profiles.cc',
  'running_pods.cc',
)
plan_uses = [allocate, config, providers]
plan = declare_dependency(
  link_with: static_library('plan', plan_sources, dependencies: plan_uses),
  dependencies: plan_uses,
)
