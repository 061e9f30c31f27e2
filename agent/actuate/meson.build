actuate_sources = files(
  'actuators.cc',
  'cpuset_actuator.cc',
  'cri_control.cc',
  'interrupt_actuator.cc',
  'interrupt_originals.cc',
  'irqbalance.cc',
  'irqbalance_steering.cc',
  'state_dir.cc',
  'throttle_watch.cc',
  'update_retry.cc',
)
actuate_uses = [providers, dependency('numa')]
actuate = declare_dependency(
  link_with: static_library('actuate', actuate_sources, dependencies: actuate_uses),
  dependencies: actuate_uses,
)
