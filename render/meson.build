render_sources = files(
  'events.cc',
  'explain.cc',
  'findings.cc',
  'json.cc',
  'layout.cc',
  'numa_nodes.cc',
  'owners.cc',
  'phrases.cc',
  'plan.cc',
  'status.cc',
  'topology.cc',
)
render_uses = [model, protos, json]
render = declare_dependency(
  link_with: static_library('render', render_sources, dependencies: render_uses),
  dependencies: render_uses,
)
