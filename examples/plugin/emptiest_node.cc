// An external CPU policy: each container gets the highest free CPUs of the NUMA node that has the
// most. Berth says in every request what is free, so the plugin keeps no state.
//
//   berth-example-plugin register|watch PLUGIN_DIR

#include <cmath>
#include <iostream>
#include <thread>

#include "base/os/files.h"
#include "base/rpc/client.h"
#include "base/rpc/handler.h"
#include "model/id_set.h"
#include "protos/methods.h"
#include "protos/pluginregistration.pb.h"
#include "protos/qrm.pb.h"

namespace {

namespace api = resourceplugin::v1alpha1;
namespace methods = berth::methods;
namespace rpc = berth::rpc;
using berth::CpuSet;
using namespace std::chrono_literals;

int wanted_cpus(const api::ResourceRequest& request) {
  return request.resource_requests().contains("cpu")
             ? static_cast<int>(std::ceil(request.resource_requests().at("cpu")))
             : 0;
}

// The nodes that have enough, with their free CPUs.
std::map<std::uint64_t, CpuSet> roomy_nodes(const api::ResourceRequest& request) {
  constexpr std::string_view kPrefix = "berth.dev/free-cpus.";
  std::map<std::uint64_t, CpuSet> nodes;
  for (const auto& [name, text] : request.annotations()) {
    const CpuSet cpus = CpuSet::parse(text).value_or(CpuSet());
    if (name.starts_with(kPrefix) && cpus.size() >= wanted_cpus(request))
      nodes[std::stoul(name.substr(kPrefix.size()))] = cpus;
  }
  return nodes;
}

void give_hints(const api::ResourceRequest& request, const rpc::CallPtr& call) {
  const auto nodes = roomy_nodes(request);
  if (nodes.empty()) {
    call->finish(absl::ResourceExhaustedError("no NUMA node has that many CPUs free"));
    return;
  }
  int most = 0;
  for (const auto& [node, cpus] : nodes) most = std::max(most, cpus.size());
  api::ResourceHintsResponse response;
  for (const auto& [node, cpus] : nodes) {
    api::TopologyHint& hint = *(*response.mutable_resource_hints())["cpu"].add_hints();
    hint.add_nodes(node);
    hint.set_preferred(cpus.size() == most);
  }
  call->reply(rpc::serialise(response));
}

void allocate(const api::ResourceRequest& request, const rpc::CallPtr& call) {
  auto nodes = roomy_nodes(request);
  // On a machine of one node, the merge says "any".
  if (!request.hint().nodes().empty())
    std::erase_if(nodes, [&](const auto& node) { return node.first != request.hint().nodes(0); });
  if (nodes.empty()) {
    call->finish(absl::ResourceExhaustedError("the hinted NUMA node has too few CPUs free"));
    return;
  }
  auto [node, cpus] = *nodes.begin();
  while (cpus.size() > wanted_cpus(request)) cpus -= {cpus.first()};
  api::ResourceAllocationResponse response;
  api::ResourceAllocationInfo& info =
      (*response.mutable_allocation_result()->mutable_resource_allocation())["cpu"];
  info.set_oci_property_name("CpusetCpus");
  info.set_allocation_result(cpus.str());
  (*info.mutable_envs())["EXAMPLE_NODE"] = std::to_string(node);
  call->reply(rpc::serialise(response));
}

template <typename Message>
auto constant(const Message& reply) {
  return [bytes = rpc::serialise(reply)](const auto&, const rpc::CallPtr& call) {
    call->reply(bytes);
  };
}

rpc::Handlers handlers(const api::ResourcePluginOptions& options) {
  pluginregistration::PluginInfo info;
  info.set_type("ResourcePlugin");
  info.set_name("cpu");
  info.add_supported_versions("v1alpha1");
  using namespace methods::plugin_registration;
  using namespace methods::resource_plugin;
  rpc::Handlers all;
  rpc::serve(all, kGetResourcePluginOptions, constant(options));
  rpc::serve(all, kGetTopologyHints, give_hints);
  rpc::serve(all, kAllocate, allocate);
  rpc::serve(all, kRemovePod, constant(api::RemovePodResponse()));
  rpc::serve(all, kGetInfo, constant(info));
  rpc::serve(all, kNotifyRegistrationStatus,
             constant(pluginregistration::RegistrationStatusResponse()));
  return all;
}

bool register_with(const std::string& host, const api::ResourcePluginOptions& options) {
  api::RegisterRequest request;
  request.set_version("v1alpha1");
  request.set_endpoint("example.sock");
  request.set_resource_name("cpu");
  *request.mutable_options() = options;
  const auto client = rpc::Client::connect(host, {});
  return client.ok() && (*client)->ask(methods::resource_plugin::kRegister, request, 1s).ok();
}

}  // namespace

int main(int argc, char** argv) {
  const std::vector<std::string> arguments(argv, argv + argc);
  if (argc != 3 || (arguments[1] != "register" && arguments[1] != "watch")) {
    std::cerr << "usage: berth-example-plugin register|watch PLUGIN_DIR\n";
    return 2;
  }
  const bool registers = arguments[1] == "register";
  api::ResourcePluginOptions options;
  options.set_with_topology_alignment(true);
  const auto server = rpc::Server::start(
      arguments[2] + (registers ? "/example.sock" : "/registry/example.sock"), handlers(options));
  if (!server.ok()) {
    std::cerr << server.status() << '\n';
    return 1;
  }
  // A new kubelet.sock means that Berth has restarted, and has forgotten those that called it.
  const std::string host = arguments[2] + "/kubelet.sock";
  for (berth::FileIdentity known;; std::this_thread::sleep_for(200ms)) {
    const berth::FileIdentity current = berth::identify(host).value_or(known);
    if (registers && current != known && register_with(host, options)) known = current;
  }
}
