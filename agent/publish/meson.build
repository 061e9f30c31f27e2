publish_sources = files(
  'event_queue.cc',
  'event_target.cc',
  'fleet_removal.cc',
  'kept_labels.cc',
  'label_targets.cc',
  'node_labels.cc',
  'pod_events.cc',
  'publish_target.cc',
  'publisher.cc',
  'refusal_target.cc',
  'topology_content.cc',
  'topology_target.cc',
)
publish_uses = [plan]
publish = declare_dependency(
  link_with: static_library('publish', publish_sources, dependencies: publish_uses),
  dependencies: publish_uses,
)
