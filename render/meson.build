render_sources = files(
  'events.cc',
  'explain.cc',
  'findings.cc',
  'fleet.cc',
  'gpu_nic_matrix.cc',
  'html.cc',
  'json.cc',
  'layout.cc',
  'noise.cc',
  'numa_nodes.cc',
  'outcomes.cc',
  'owners.cc',
  'phrases.cc',
  'plan.cc',
  'plan_running.cc',
  'status.cc',
  'topology.cc',
)
render_sources += configure_file(input: 'node_map_template.cc.in', output: 'node_map_template.cc',
                                 configuration: {'PAGE': import('fs').read('node_map.html')})
render_uses =  [model, protos, json]
render = declare_dependency(
  link_with: static_library('render', render_sources, dependencies: render_uses),
  dependencies: render_uses,
)
