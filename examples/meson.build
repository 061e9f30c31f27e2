example_plugin = executable('berth-example-plugin', 'plugin/emptiest_node.cc', dependencies: [base, protos])
