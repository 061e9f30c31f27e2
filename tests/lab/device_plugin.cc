// Offers PCI devices to the lab's kubelet, and exits when the kubelet removes its socket.
// usage: lab-device-plugin RESOURCE PCI_ADDRESS...

#include <iostream>
#include <span>
#include <thread>

#include "base/os/files.h"
#include "base/rpc/client.h"
#include "base/rpc/handler.h"
#include "base/status.h"
#include "protos/deviceplugin.pb.h"

namespace berth {
namespace {

using namespace std::chrono_literals;

absl::Status offer(const std::string& resource, std::span<char*> addresses) {
  v1beta1::ListAndWatchResponse list;
  for (const std::string address : addresses) {
    v1beta1::Device& device = *list.add_devices();
    device.set_id(address);
    device.set_health("Healthy");
    const auto node = read_number<int>("/sys/bus/pci/devices/" + address + "/numa_node");
    if (!node) return absl::NotFoundError("no device " + address);
    device.mutable_topology()->add_nodes()->set_id(*node);
  }
  v1beta1::AllocateResponse allocated;
  allocated.add_container_responses();

  rpc::Handlers methods;
  const std::string service = "/v1beta1.DevicePlugin/";
  methods[service + "GetDevicePluginOptions"].handle = [](auto&, auto& call) {
    call->reply(rpc::share(""));
  };
  methods[service + "ListAndWatch"].handle = [&](auto&, auto& call) {
    call->send(rpc::serialise(list));
  };
  methods[service + "Allocate"].handle = [&](auto&, auto& call) {
    call->reply(rpc::serialise(allocated));
  };
  const std::string directory = "/var/lib/kubelet/device-plugins/";
  ASSIGN_OR_RETURN(const auto kubelet, rpc::Client::connect(directory + "kubelet.sock", {}));

  v1beta1::RegisterRequest request;
  request.set_version("v1beta1");
  request.set_endpoint(base_name(resource) + ".sock");
  request.set_resource_name(resource);
  ASSIGN_OR_RETURN(const auto server, rpc::Server::start(directory + request.endpoint(), methods));
  RETURN_IF_ERROR(
      kubelet->call("/v1beta1.Registration/Register", request.SerializeAsString(), 20s).status());
  while (exists(directory + request.endpoint())) std::this_thread::sleep_for(1s);
  return absl::UnavailableError("the kubelet has restarted");
}

}  // namespace
}  // namespace berth

int main(int argc, char** argv) {
  const std::span arguments(argv, static_cast<std::size_t>(argc));
  std::cerr << (argc > 2 ? berth::offer(arguments[1], arguments.subspan(2))
                         : absl::InvalidArgumentError("too few arguments"))
            << '\n';
  std::_Exit(1);
}
