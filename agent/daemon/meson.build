daemon_sources = files(
  'daemon.cc',
  'own_affinity.cc',
  'probe_thread.cc',
  'probes.cc',
  'read_once.cc',
  'removal.cc',
  'schedule.cc',
)
daemon_uses = [placement, publish, serve]
daemon = declare_dependency(
  link_with: static_library('daemon', daemon_sources, dependencies: daemon_uses),
  dependencies: daemon_uses,
)
