demo_sources = files(
  'machine.cc',
  'simulated_kubelet.cc',
  'simulated_node.cc',
  'simulated_runtime.cc',
  'simulated_server.cc',
  'story.cc',
)
demo_uses = [providers]
demo = declare_dependency(
  link_with: static_library('demo', demo_sources, dependencies: demo_uses),
  dependencies: demo_uses,
)
