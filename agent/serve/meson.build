serve_sources = files(
  'container_usage.cc',
  'health_service.cc',
  'lookup.cc',
  'metrics.cc',
  'node_message.cc',
  'node_service.cc',
  'pages.cc',
  'pod_replies.cc',
  'pod_resources_service.cc',
  'servers.cc',
  'watchers.cc',
)
serve_uses = [providers, reconcile, render, dependency('prometheus-cpp-core')]
serve = declare_dependency(
  link_with: static_library('serve', serve_sources, dependencies: serve_uses),
  dependencies: serve_uses,
)
