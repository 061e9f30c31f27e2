generated_sources = []
generated_headers = []
foreach name : ['api_facts', 'berth', 'cri', 'deviceplugin', 'dra_facts', 'driver_facts', 'fleet', 'health',
                'interrupts', 'ledger', 'noise', 'nri', 'plan', 'pluginregistration', 'podresources', 'profiles', 'qrm',
                'requests', 'snapshot']
  generated = custom_target(name + '.pb',
    input: name + '.proto',
    output: [name + '.pb.cc', name + '.pb.h'],
    command: [protoc, '--proto_path=@CURRENT_SOURCE_DIR@', '--cpp_out=@OUTDIR@', '@INPUT@'],
  )
  generated_sources += generated[0]
  generated_headers += generated[1]
endforeach

protos = declare_dependency(
  # One generated file includes another by its bare name.
  include_directories: include_directories('.'),
  link_with: static_library('protos', 'gpu_details.cc', 'noise_messages.cc', 'pod_request.cc', 'profile_messages.cc',
                            generated_sources, generated_headers, dependencies: model,
                            override_options: ['unity=off']),
  sources: generated_headers,
  dependencies: model,
)
