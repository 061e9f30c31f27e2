configure_file(input: 'version.h.in', output: 'version.h',
               configuration: {'VERSION': meson.project_version()})

model_sources = files(
  'cgroup_path.cc',
  'device.cc',
  'device_index.cc',
  'gpu_requests.cc',
  'id_set.cc',
  'kubelet.cc',
  'pattern.cc',
  'placement.cc',
  'quantity.cc',
  'text.cc',
  'topology.cc',
  'units.cc',
  'url.cc',
  'workload.cc',
)
model_uses = [base]
model = declare_dependency(
  link_with: static_library('model', model_sources, dependencies: model_uses, override_options: for_speed),
  dependencies: model_uses,
)
