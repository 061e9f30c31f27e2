daemon_sources = files(
  'actuator_thread.cc',
  'allocator_thread.cc',
  'daemon.cc',
  'effect_runner.cc',
  'interrupt_thread.cc',
  'mode_audit.cc',
  'node_inspector.cc',
  'noise_targets.cc',
  'own_affinity.cc',
  'read_once.cc',
  'reader_thread.cc',
  'refusal_reporter.cc',
  'removal.cc',
  'running_requests.cc',
  'saved_node.cc',
  'schedule.cc',
  'snapshot_maker.cc',
  'source_readers.cc',
  'sources.cc',
)
daemon_uses = [actuate, history, plan, plugins, publish, serve]
daemon = declare_dependency(
  link_with: static_library('daemon', daemon_sources, dependencies: daemon_uses),
  dependencies: daemon_uses,
)
