plugins_sources = files(
  'device/device_messages.cc',
  'device/device_plugin.cc',
  'device/plugin_answers.cc',
  'device/plugin_endpoint.cc',
  'device/recent_grants.cc',
  'external/plugin_calls.cc',
  'external/plugin_host.cc',
  'external/policy_caller.cc',
  'nri/connection.cc',
  'nri/nri_messages.cc',
  'nri/nri_plugin.cc',
)
plugins_uses = [allocate, config, providers, ttrpc.get_variable('ttrpc_dep')]
plugins = declare_dependency(
  link_with: static_library('plugins', plugins_sources, dependencies: plugins_uses),
  dependencies: plugins_uses,
)
