plugin_proto = custom_target('deviceplugin.pb',
  input: 'deviceplugin.proto',
  output: ['deviceplugin.pb.cc', 'deviceplugin.pb.h'],
  command: [protoc, '--proto_path=@CURRENT_SOURCE_DIR@', '--cpp_out=@OUTDIR@', '@INPUT@'],
)
executable('lab-device-plugin', 'device_plugin.cc', plugin_proto,
           dependencies: providers, override_options: unoptimised)
