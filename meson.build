project('berth', 'cpp',
  version: '0.1.0',
  license: 'Apache-2.0',
  meson_version: '>=1.0',
  default_options: [
    'cpp_std=c++20', 'warning_level=2', 'optimization=2', 'debug=false', 'b_pie=true',
    # Most of the compiler's time goes to the libraries' headers, so each folder is compiled as one
    # file. -Dunity=off suits an editor's language server.
    'unity=on', 'unity_size=100',
  ],
)

cpp = meson.get_compiler('cpp')
add_project_arguments(
  '-Wshadow', '-Wnon-virtual-dtor', '-Wimplicit-fallthrough',
  # Designated initialisers leave out the members that keep their defaults.
  '-Wno-missing-field-initializers',
  # g++ 12 misreads the moves in Abseil's InlinedVector, and takes the sources of a unity build for
  # headers.
  cpp.get_id() == 'gcc' ? ['-Wno-maybe-uninitialized', '-Wno-subobject-linkage'] : [],
  # Inlining the libraries' templates at every use makes Berth's own code a fifth larger, and every
  # node keeps that code in memory.
  cpp.get_id() == 'gcc' ? ['--param=max-inline-insns-single=20', '--param=inline-unit-growth=10'] : [],
  # Function names and line numbers, which the packages ship for backtraces and profiles.
  '-g1', '-ffile-prefix-map=' + meson.project_source_root() + '=.',
  '-ffunction-sections', '-fdata-sections', '-fstack-protector-strong', '-D_GLIBCXX_ASSERTIONS',
  language: 'cpp',
)
add_project_link_arguments('-Wl,--gc-sections', '-Wl,-z,relro,-z,now', language: 'cpp')
add_project_link_arguments(cpp.get_supported_link_arguments('-Wl,-z,pack-relative-relocs'),
                           language: 'cpp')

# Linked statically and pruned, gRPC and its kin take 7 MiB less of each node's memory. Their
# pkg-config files name the shared libraries, so the archives are looked up by name.
archive_names = ['grpc++_unsecure', 'grpc_unsecure', 'gpr', 'upb', 'address_sorting', 'cares',
                 'protobuf', 're2', 'z']
foreach flag : run_command('pkg-config', '--libs-only-l', 'grpc++_unsecure', 're2',
                           check: true).stdout().split()
  if flag.startswith('-labsl_') and flag.substring(2) not in archive_names
    archive_names += flag.substring(2)
  endif
endforeach
grpc = []
all_archives_found = true
foreach name : archive_names
  grpc += cpp.find_library(name, static: true, required: false)
  all_archives_found = all_archives_found and grpc[-1].found()
endforeach
if not all_archives_found
  grpc = [dependency('grpc++_unsecure'), dependency('protobuf'), dependency('re2'),
          dependency('absl_statusor'), dependency('absl_time')]
endif

common = declare_dependency(
  include_directories: include_directories('.'),
  dependencies: [grpc, dependency('fmt'), dependency('threads')],
)
ttrpc = subproject('ttrpc', default_options: ['werror=' + get_option('werror').to_string()])

subdir('base')
subdir('model')
subdir('qrm')
subdir('protos')
subdir('providers')
subdir('agent/reconcile')
subdir('config')
subdir('agent/allocate')
subdir('agent/plan')
subdir('agent/plugins')
subdir('agent/actuate')
subdir('agent/publish')
subdir('agent/history')
subdir('render')
subdir('agent/serve')
subdir('agent/daemon')
subdir('demo')
subdir('fleet')
subdir('cli')

berth = executable('berth', 'cli/main.cc', commit, dependencies: cli, install: true)

subdir('examples')
subdir('packaging')
subdir('tests')
