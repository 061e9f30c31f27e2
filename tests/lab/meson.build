executable('lab-device-plugin', 'device_plugin.cc', dependencies: providers, override_options: unoptimised)
executable('lab-list-latency', 'list_latency.cc', dependencies: providers)

dra_messages = custom_target('dra.pb',
  input: 'dra.proto',
  output: ['dra.pb.cc', 'dra.pb.h'],
  command: [protoc, '--proto_path=@CURRENT_SOURCE_DIR@', '--cpp_out=@OUTDIR@', '@INPUT@'],
)
executable('lab-dra-driver', 'dra_driver.cc', dra_messages, dependencies: providers,
           override_options: unoptimised + ['unity=off'])
