plan_sources = files(
  'asked_policy.cc',
  'exclusive_cpus_advice.cc',
  'extended_resources.cc',
  'in_force.cc',
  'kubelet_model.cc',
  'kubelet_warnings.cc',
  'manifest/fields.cc',
  'manifest/manifests.cc',
  'manifest/node_demands.cc',
  'manifest/objects.cc',
  'manifest/pod_template.cc',
  'manifest/resource_lists.cc',
  'manifest/unknown_kinds.cc',
  'manifest/workload_kinds.cc',
  'node_match.cc',
  'node_requests.cc',
  'plan.cc',
  'plan_notes.cc',
  'plan_running.cc',
  'pod_admitter.cc',
  'profiles.cc',
  'running_pods.cc',
)
plan_uses = [allocate, config, providers]
plan = declare_dependency(
  link_with: static_library('plan', plan_sources, dependencies: plan_uses),
  dependencies: plan_uses,
)
