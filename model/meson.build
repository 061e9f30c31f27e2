configure_file(input: 'version.h.in', output: 'version.h',
               configuration: {'VERSION': meson.project_version()})

model_sources = files(
  'annotation_facts.cc',
  'cgroup_path.cc',
  'cpu_tokens.cc',
  'device.cc',
  'device_index.cc',
  'dra.cc',
  'dra_drivers.cc',
  'gpu_requests.cc',
  'id_set.cc',
  'kubelet.cc',
  'kubelet_startup.cc',
  'kubelet_validation.cc',
  'noise.cc',
  'placement.cc',
  'quantity.cc',
  'runtime.cc',
  'topology.cc',
  'workload.cc',
)
model_uses = [base_values]
model = declare_dependency(
  link_with: static_library('model', model_sources, dependencies: model_uses),
  dependencies: model_uses,
)
