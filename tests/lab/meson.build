executable('lab-device-plugin', 'device_plugin.cc', dependencies: providers, override_options: unoptimised)
