plugins_sources = files(
  'device/answers.cc',
  'device/device_plugin.cc',
  'device/plugin_endpoint.cc',
  'external/plugin_calls.cc',
  'external/plugin_host.cc',
  'nri/messages.cc',
  'nri/nri.cc',
)
plugins_uses = [plan, ttrpc.get_variable('ttrpc_dep')]
plugins = declare_dependency(
  link_with: static_library('plugins', plugins_sources, dependencies: plugins_uses),
  dependencies: plugins_uses,
)
