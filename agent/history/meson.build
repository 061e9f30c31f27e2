history_sources = files(
  'events.cc',
  'history_file.cc',
  'history_filter.cc',
  'history_keeper.cc',
  'kept_snapshots.cc',
)
history_uses = [base, protos, reconcile]
history = declare_dependency(
  link_with: static_library('history', history_sources, dependencies: history_uses),
  dependencies: history_uses,
)
