// A DRA driver for the lab's cards and NICs. The scenario publishes its ResourceSlices.
// usage: lab-dra-driver DRIVER KUBECONFIG [DEVICE=PCI_ADDRESS]...
// A device that is named gets its DRM card's node through CDI, and any other only a variable.

#include <fmt/format.h>

#include <iostream>
#include <span>

#include "base/os/files.h"
#include "base/os/waiter.h"
#include "base/rpc/handler.h"
#include "base/status.h"
#include "dra.pb.h"
#include "protos/pluginregistration.pb.h"
#include "providers/kubernetes/api_client.h"

namespace berth {
namespace {

namespace dra = k8s::io::kubelet::pkg::apis::dra::v1;
using kubernetes::Json;

struct Driver {
  std::string name;
  std::string kubeconfig;
  std::map<std::string, std::string> cards;  // PCI addresses, by device.

  [[nodiscard]] std::string spec_path(const std::string& uid) const {
    return fmt::format("/var/run/cdi/{}_{}.json", name, uid);
  }

  [[nodiscard]] Json edits_of(const std::string& device) const {
    if (!cards.contains(device)) return {{"env", {"LAB_DEVICE=" + device}}};
    const std::string card =
        list_directory("/sys/bus/pci/devices/" + cards.at(device) + "/drm").at(0);
    return {{"deviceNodes", Json::array({{{"path", "/dev/dri/" + card}}})}};
  }

  absl::Status prepare(const dra::Request::Claim& claim, dra::Response::Claim& reply) const {
    kubernetes::ApiClient api;
    api.configure({.kubeconfig = kubeconfig});
    ASSIGN_OR_RETURN(const Json object, api.get({.group_version = "resource.k8s.io/v1",
                                                 .resource = "resourceclaims",
                                                 .namespace_name = claim.namespace_(),
                                                 .name = claim.name()}));
    Json spec = {{"cdiVersion", "0.5.0"}, {"kind", name + "/claim"}};
    for (const Json& result : object.at("status").at("allocation").at("devices").at("results")) {
      if (result.at("driver") != name) continue;
      dra::Device& device = *reply.add_devices();
      device.add_request_names(result.at("request").get<std::string>());
      device.set_pool_name(result.at("pool").get<std::string>());
      device.set_device_name(result.at("device").get<std::string>());
      const std::string cdi_name = claim.uid() + '-' + device.device_name();
      device.add_cdi_device_ids(fmt::format("{}/claim={}", name, cdi_name));
      spec["devices"].push_back(
          {{"name", cdi_name}, {"containerEdits", edits_of(device.device_name())}});
    }
    return write_file(spec_path(claim.uid()), spec.dump());
  }

  [[nodiscard]] dra::Response answer(const std::string& bytes, bool prepares) const {
    dra::Request request;
    request.ParseFromString(bytes);
    dra::Response response;
    for (const dra::Request::Claim& claim : request.claims()) {
      dra::Response::Claim reply;
      // The kubelet takes a missing entry for a failure, and tries again.
      if (const absl::Status status =
              prepares ? prepare(claim, reply) : remove_file(spec_path(claim.uid()));
          status.ok())
        (*response.mutable_claims())[claim.uid()] = reply;
      else
        std::cerr << status << '\n';
    }
    return response;
  }
};

absl::Status serve(const Driver& driver) {
  pluginregistration::PluginInfo info;
  info.set_type("DRAPlugin");
  info.set_name(driver.name);
  info.add_supported_versions("v1.DRAPlugin");
  rpc::Handlers methods;
  methods["/pluginregistration.Registration/GetInfo"].handle = [&](auto&, auto& call) {
    call->reply(rpc::serialise(info));
  };
  methods["/pluginregistration.Registration/NotifyRegistrationStatus"].handle =
      [](auto&, auto& call) { call->reply(rpc::share("")); };
  const std::string service = "/k8s.io.kubelet.pkg.apis.dra.v1.DRAPlugin/";
  methods[service + "NodePrepareResources"].handle = [&](const std::string& request, auto& call) {
    call->reply(rpc::serialise(driver.answer(request, true)));
  };
  methods[service + "NodeUnprepareResources"].handle = [&](const std::string& request, auto& call) {
    call->reply(rpc::serialise(driver.answer(request, false)));
  };
  ASSIGN_OR_RETURN(const auto server,
                   rpc::Server::start(
                       "/var/lib/kubelet/plugins_registry/" + driver.name + "-reg.sock", methods));
  for (const Waiter forever;;) forever.wait_until(TimePoint::max());
}

}  // namespace
}  // namespace berth

int main(int argc, char** argv) {
  const std::span arguments(argv, static_cast<std::size_t>(argc));
  if (argc < 3) {
    std::cerr << "too few arguments\n";
    return 2;
  }
  berth::Driver driver{.name = arguments[1], .kubeconfig = arguments[2]};
  for (const std::string pair : arguments.subspan(3))
    driver.cards[pair.substr(0, pair.find('='))] = pair.substr(pair.find('=') + 1);
  std::cerr << berth::serve(driver) << '\n';
  std::_Exit(1);
}
