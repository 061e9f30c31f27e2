daemon_sources = files(
  'actuator_thread.cc',
  'allocator_thread.cc',
  'daemon.cc',
  'effect_runner.cc',
  'mode_audit.cc',
  'node_inspector.cc',
  'own_affinity.cc',
  'read_once.cc',
  'reader_thread.cc',
  'removal.cc',
  'running_requests.cc',
  'schedule.cc',
  'sources.cc',
)
daemon_uses = [actuate, plan, plugins, publish, serve]
daemon = declare_dependency(
  link_with: static_library('daemon', daemon_sources, dependencies: daemon_uses),
  dependencies: daemon_uses,
)
