placement_sources = files(
  'arrival.cc',
  'enforcer.cc',
  'enforcer_nri.cc',
  'enforcer_round.cc',
  'enforcer_survey.cc',
  'gate.cc',
  'grants.cc',
  'ledger_writer.cc',
  'placer.cc',
  'placer_changes.cc',
  'placer_output.cc',
  'release.cc',
  'repairer.cc',
  'throttle_watch.cc',
)
placement_uses = [plugins]
placement = declare_dependency(
  link_with: static_library('placement', placement_sources, dependencies: placement_uses),
  dependencies: placement_uses,
)
