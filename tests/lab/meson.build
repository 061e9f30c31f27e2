executable('lab-device-plugin', 'device_plugin.cc', dependencies: providers, override_options: unoptimised)
executable('lab-list-latency', 'list_latency.cc', dependencies: providers)
