cli_sources = files(
  'check.cc',
  'config_check.cc',
  'demo.cc',
  'explain.cc',
  'history.cc',
  'node_access.cc',
  'nvml_query.cc',
  'plan.cc',
  'release.cc',
  'run.cc',
  'snapshot.cc',
  'status.cc',
  'terminal.cc',
  'topology.cc',
  'watch.cc',
  'whois.cc',
)
cli_uses = [daemon, demo, render, dependency('CLI11')]
cli = declare_dependency(
  link_with: static_library('cli', cli_sources, dependencies: cli_uses),
  dependencies: cli_uses,
)
