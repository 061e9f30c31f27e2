# Tests are not optimised: they compile in half the time, and spend their own on waiting.
unoptimised = ['optimization=0']

test_flags = get_option('b_sanitize') == 'none' ? [] : ['-DBERTH_SANITIZED']

support = declare_dependency(
  link_with: static_library('support', 'support/agent.cc', 'support/cluster.cc', 'support/machines.cc',
                            'support/process_stats.cc', 'support/scripted_kernel.cc',
                            'support/scripted_node.cc', 'support/scripted_nri.cc',
                            dependencies: [demo, qrm, ttrpc.get_variable('ttrpc_dep')], cpp_args: test_flags, override_options: unoptimised),
  dependencies: [demo, qrm, ttrpc.get_variable('ttrpc_dep')],
  compile_args: test_flags,
)
simulation = static_library('simulation', 'simulation/invariants.cc', 'simulation/simulation.cc',
                            'simulation/simulated_enforcement.cc',
                            'simulation/sources.cc', 'simulation/world.cc',
                            dependencies: [support, daemon], override_options: unoptimised)

nvml_stand_in = shared_module('nvml-stand-in', 'support/nvml_stand_in.cc',
                              include_directories: '..', override_options: unoptimised)
many_cpus = shared_module('many-cpus', 'support/many_cpus.cc', dependencies: dependency('dl'))

# Where the CUDA toolkit puts nvml.h.
cuda_headers = '/usr/local/cuda/include'
test_sources = files(
  'docs_test.cc',
  'e2e/admission_test.cc',
  'e2e/api_faults_test.cc',
  'e2e/api_source_test.cc',
  'e2e/command_line_test.cc',
  'e2e/config_test.cc',
  'e2e/device_plugin_test.cc',
  'e2e/dra_test.cc',
  'e2e/enforce_faults_test.cc',
  'e2e/enforce_nri_test.cc',
  'e2e/enforce_preview_test.cc',
  'e2e/enforce_rollout_test.cc',
  'e2e/enforce_runtimes_test.cc',
  'e2e/enforce_safety_test.cc',
  'e2e/enforce_steering_test.cc',
  'e2e/enforce_test.cc',
  'e2e/findings_test.cc',
  'e2e/fleet_commands_test.cc',
  'e2e/fleet_test.cc',
  'e2e/history_test.cc',
  'e2e/kubelet_faults_test.cc',
  'e2e/limits_test.cc',
  'e2e/load_test.cc',
  'e2e/log_links_test.cc',
  'e2e/node_api_test.cc',
  'e2e/noise_test.cc',
  'e2e/plan_admission_test.cc',
  'e2e/plan_claims_test.cc',
  'e2e/plan_manifests_test.cc',
  'e2e/plan_test.cc',
  'e2e/profiles_test.cc',
  'e2e/publish_test.cc',
  'e2e/released_test.cc',
  'e2e/serving_test.cc',
  'e2e/wording_test.cc',
  'project_test.cc',
  'simulation/simulation_test.cc',
  'unit/agent/claims_test.cc',
  'unit/agent/device_checks_test.cc',
  'unit/agent/enforcement_test.cc',
  'unit/agent/history_file_test.cc',
  'unit/agent/interrupt_actuator_test.cc',
  'unit/agent/kernel_checks_test.cc',
  'unit/agent/kubelet_checks_test.cc',
  'unit/agent/placement_checks_test.cc',
  'unit/agent/plugin_test.cc',
  'unit/agent/pod_marks_test.cc',
  'unit/agent/publish_test.cc',
  'unit/agent/reconciler_test.cc',
  'unit/agent/refusals_test.cc',
  'unit/agent/schedule_test.cc',
  'unit/agent/watchers_test.cc',
  'unit/base/threads_test.cc',
  'unit/model/values_test.cc',
  'unit/providers/dra_test.cc',
  'unit/providers/hardware_test.cc',
  'unit/providers/kernel_test.cc',
  'unit/providers/kubelet_settings_test.cc',
  'unit/providers/kubelet_test.cc',
  'unit/providers/nvml_api_test.cc',
  'unit/qrm/churn_test.cc',
  'unit/qrm/merge_test.cc',
  'unit/qrm/optimum_test.cc',
  'unit/qrm/policies_test.cc',
  'unit/qrm/preference_test.cc',
)
suites = executable('berth-tests', test_sources, ttrpc.get_variable('suite'),
  'support/fixtures.cc', 'support/main.cc', 'support/scene.cc',
  link_with: simulation,
  cpp_args: '-idirafter' + cuda_headers,
  dependencies: [support, daemon, cpp.find_library('rapidcheck'), dependency('openssl')],
  override_options: unoptimised,
)
test('berth', suites, depends: [berth, example_plugin, nvml_stand_in, many_cpus],
     workdir: meson.project_source_root(), timeout: 900)

executable('berth-bench', 'bench/dra.cc', 'bench/enforcement.cc', 'bench/fleet.cc', 'bench/main.cc',
           'bench/load.cc', 'bench/new_pod.cc', 'bench/noise.cc',
           'bench/plans.cc', 'bench/policies.cc', 'bench/reactions.cc', 'bench/scaling.cc', 'bench/serving.cc', 'bench/soak.cc', 'bench/steady.cc',
           link_with: simulation, dependencies: [support, daemon], override_options: unoptimised)
executable('berth-baseline', 'bench/baseline.cc', dependencies: protos)

fuzz_targets = static_library('fuzz-targets', 'fuzz/targets.cc', dependencies: [support, fleet],
                              override_options: unoptimised)
if cpp.get_id() == 'clang' and get_option('b_sanitize').startswith('address')
  executable('berth-fuzz', link_whole: fuzz_targets, link_args: '-fsanitize=fuzzer',
             dependencies: [support, fleet])
  executable('ttrpc-fuzz', ttrpc.get_variable('fuzz_target'), link_args: '-fsanitize=fuzzer',
             dependencies: plugins)
endif

subdir('lab')
