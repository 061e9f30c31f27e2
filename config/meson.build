config_sources = files(
  'config.cc',
  'config_file.cc',
  'config_source.cc',
  'device_resources.cc',
  'policy_file.cc',
  'profile_file.cc',
)
config_uses = [base, model, qrm, reconcile]
config = declare_dependency(
  link_with: static_library('config', config_sources, dependencies: config_uses),
  dependencies: config_uses,
)
