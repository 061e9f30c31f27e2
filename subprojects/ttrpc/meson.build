project('ttrpc', 'cpp',
  version: '0.1.0',
  license: 'Apache-2.0',
  meson_version: '>=1.0',
  default_options: ['cpp_std=c++20', 'warning_level=2'],
)

cpp = meson.get_compiler('cpp')
add_project_arguments('-Wshadow', '-Wno-missing-field-initializers', '-ffunction-sections',
                      '-fstack-protector-strong', '-D_GLIBCXX_ASSERTIONS', language: 'cpp')

# A parent project links Protobuf itself, perhaps statically.
protobuf = dependency('protobuf')
if meson.is_subproject()
  protobuf = protobuf.partial_dependency(compile_args: true, includes: true)
endif

envelope = custom_target('envelope.pb',
  input: 'envelope.proto',
  output: ['envelope.pb.cc', 'envelope.pb.h'],
  command: [find_program('protoc'), '--proto_path=@CURRENT_SOURCE_DIR@', '--cpp_out=@OUTDIR@', '@INPUT@'],
)

ttrpc_dep = declare_dependency(
  link_with: static_library('ttrpc', 'ttrpc/multiplexer.cc', 'ttrpc/session.cc', envelope,
                            dependencies: protobuf),
  include_directories: include_directories('.'),
  dependencies: protobuf,
)

# A parent project may run these among its own.
fuzz_target = files('tests/fuzz.cc')
suite = fuzz_target + files('tests/session_test.cc')

if not meson.is_subproject()
  test('ttrpc', executable('ttrpc-tests', suite, cpp_args: '-DDOCTEST_CONFIG_IMPLEMENT_WITH_MAIN',
                           dependencies: ttrpc_dep))
  if cpp.get_id() == 'clang'
    executable('ttrpc-fuzz', fuzz_target, link_args: '-fsanitize=fuzzer', dependencies: ttrpc_dep,
               build_by_default: false)
  endif
endif
