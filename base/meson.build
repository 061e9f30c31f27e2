protoc = find_program('protoc')
json = dependency('nlohmann_json')

# What needs no I/O, so that the pure layers may use it too.
base_values_uses = [common]
base_values = declare_dependency(
  link_with: static_library('base-values', 'pattern.cc', 'spelling.cc', 'text.cc', 'units.cc', 'url.cc',
                            dependencies: base_values_uses),
  dependencies: base_values_uses,
)

reflection = custom_target('reflection.pb',
  input: 'rpc/reflection.proto',
  output: ['reflection.pb.cc', 'reflection.pb.h'],
  command: [protoc, '--proto_path=@CURRENT_SOURCE_DIR@/rpc', '--cpp_out=@OUTDIR@', '@INPUT@'],
)

# Linked statically, libarchive brings only tar and gzip. Its shared library loads libxml2 and ICU.
libarchive = cpp.find_library('archive', static: true, required: false)
libarchive = libarchive.found() ? [libarchive, dependency('zlib')] : dependency('libarchive')

base_sources = files(
  'archive/archive.cc',
  'json/parse_json.cc',
  'os/child.cc',
  'os/directory_watch.cc',
  'os/files.cc',
  'os/host_root.cc',
  'os/log.cc',
  'os/process_setup.cc',
  'os/service_manager.cc',
  'os/signals.cc',
  'os/threads.cc',
  'os/unix_socket.cc',
  'os/waiter.cc',
  'os/worker.cc',
  'rpc/acceptor.cc',
  'rpc/client.cc',
  'rpc/clients.cc',
  'rpc/connection.cc',
  'rpc/grpc_glue.cc',
  'rpc/parse_lenient.cc',
  'rpc/reflection.cc',
  'rpc/server.cc',
  'rpc/unordered_digest.cc',
  'sqlite/database.cc',
  'yaml/yaml_file.cc',
)
base_uses = [base_values, json, dependency('yaml-cpp'), dependency('spdlog'),
             dependency('libxxhash'), dependency('sqlite3'), libarchive]
base = declare_dependency(
  link_with: static_library('base', base_sources, reflection, dependencies: base_uses),
  sources: reflection[1],
  dependencies: base_uses,
)

# Apart, since Beast takes as long to compile as all the rest.
http_uses = [base, dependency('boost'), dependency('openssl', version: '>=3')]
http = declare_dependency(
  link_with: static_library('http', 'http/client.cc', 'http/local_client.cc', 'http/server.cc',
                            dependencies: http_uses),
  dependencies: http_uses,
)
