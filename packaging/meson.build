# What `meson install` adds to the program. Nothing goes to /etc, which is the administrator's.
datadir = get_option('datadir')

configure_file(
  input: 'systemd/berth.service.in',
  output: 'berth.service',
  configuration: {'BINDIR': get_option('prefix') / get_option('bindir')},
  # Not libdir, which may name the architecture.
  install_dir: 'lib/systemd/system',
)

if meson.can_run_host_binaries()
  foreach kind, path : {
    'man': [get_option('mandir') / 'man1', 'berth.1'],
    'bash': [datadir / 'bash-completion/completions', 'berth'],
    'zsh': [datadir / 'zsh/site-functions', '_berth'],
    'fish': [datadir / 'fish/vendor_completions.d', 'berth.fish'],
    'config': [datadir / 'berth', 'config.yaml'],
  }
    custom_target('generate-' + kind,
      command: [berth, 'generate', kind],
      capture: true,
      output: path[1],
      install: true,
      install_dir: path[0],
    )
  endforeach
endif

install_symlink('kubectl-berth', install_dir: get_option('bindir'), pointing_to: 'berth')
install_data('monitoring/alerts.yaml', 'monitoring/dashboard.json', 'systemd/steer-interrupts.conf',
             install_dir: datadir / 'berth')
install_data('../README.md', '../SECURITY.md', '../LICENSE', install_dir: datadir / 'doc/berth')
install_subdir('../docs', install_dir: datadir / 'doc/berth')
