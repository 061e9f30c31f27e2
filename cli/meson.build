cli_sources = files(
  'check.cc',
  'config_check.cc',
  'demo.cc',
  'explain.cc',
  'generate.cc',
  'history.cc',
  'node_access.cc',
  'nvml_query.cc',
  'plan.cc',
  'profiles.cc',
  'reference.cc',
  'release.cc',
  'resume.cc',
  'run.cc',
  'snapshot.cc',
  'status.cc',
  'terminal.cc',
  'topology.cc',
  'uninstall.cc',
  'watch.cc',
  'whois.cc',
)
cli_uses = [daemon, demo, render, dependency('CLI11')]
cli = declare_dependency(
  link_with: static_library('cli', cli_sources, dependencies: cli_uses),
  dependencies: cli_uses,
)
commit = vcs_tag(input: 'commit.cc.in', output: 'commit.cc', fallback: 'unknown commit',
                 command: ['git', '--git-dir=' + meson.project_source_root() / '.git',
                           'rev-parse', '--short=12', 'HEAD'])
