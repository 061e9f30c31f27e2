daemon_sources = files(
  'daemon.cc',
  'own_affinity.cc',
  'read_once.cc',
  'reader_thread.cc',
  'removal.cc',
  'schedule.cc',
  'sources.cc',
)
daemon_uses = [placement, publish, serve]
daemon = declare_dependency(
  link_with: static_library('daemon', daemon_sources, dependencies: daemon_uses),
  dependencies: daemon_uses,
)
