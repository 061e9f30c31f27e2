deviceplugin_sources = files(
  'answers.cc',
  'device_plugin.cc',
  'offers.cc',
  'plugin_endpoint.cc',
)
deviceplugin_uses = [placement]
deviceplugin = declare_dependency(
  link_with: static_library('deviceplugin', deviceplugin_sources, dependencies: deviceplugin_uses),
  dependencies: deviceplugin_uses,
)
