publish_sources = files(
  'event_outlet.cc',
  'event_queue.cc',
  'fleet_removal.cc',
  'kept_labels.cc',
  'label_outlets.cc',
  'node_labels.cc',
  'outlet.cc',
  'publisher.cc',
  'topology_content.cc',
  'topology_outlet.cc',
)
publish_uses = [plan]
publish = declare_dependency(
  link_with: static_library('publish', publish_sources, dependencies: publish_uses),
  dependencies: publish_uses,
)
