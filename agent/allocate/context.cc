#include "agent/allocate/context.h"

#include "agent/allocate/pod_spec_signs.h"
#include "model/dra_drivers.h"

namespace berth::allocate {

// A kubelet whose checkpoint and config disagree does not start, so the checkpoint is what runs.
std::string Context::kubelet_cpu_policy() const {
  return kubelet->cpu_checkpoint ? kubelet->cpu_checkpoint->policy
                                 : kubelet->settings.cpu_policy.value_or("");
}

// A shadow decides for the node as it would be after the switch: drained, with the kubelet's
// managers off, and each container created through NRI.
bool Context::is_shadow() const {
  return settings.mode == Mode::kDryRun && kubelet_cpu_policy() == "static";
}

std::string Context::kubelet_memory_policy() const {
  return kubelet->memory_checkpoint ? kubelet->memory_checkpoint->policy
                                    : kubelet->settings.memory_policy.value_or("");
}

bool Context::has_dra_driver(std::string_view name) const {
  return view().dra_drivers.contains(name) ||
         (kubelet && kubelet->dra.registered_drivers.contains(std::string(name)));
}

std::string_view Context::why_memory_stays() const {
  if (has_dra_driver(kMemoryDriver)) return "the DRA driver dra.memory pins memory";
  return is_shadow() || kubelet_memory_policy() == "None"
             ? ""
             : "the kubelet's memory policy is not None";
}

Ledger::Options Context::ledger_options() const {
  return {.engine = engines.engine(),
          .dry_run = settings.mode == Mode::kDryRun,
          .is_shadow = is_shadow(),
          .update_gpu_containers = settings.update_gpu_containers || is_shadow(),
          .may_pin_memory = why_memory_stays().empty()};
}

std::vector<TokenHolder> Context::token_holders() const {
  if (!settings.offers_cpu_tokens) return {};
  return find_token_holders(node, kubelet.get(), token_grants);
}

absl::Status Context::refresh_engine(const std::vector<DeviceRef>& given) {
  absl::Status status = engines.refresh(settings, node.view, kubelet->settings, given);
  if (ledger && ledger->options() != ledger_options()) ledger->configure(ledger_options());
  return status;
}

std::optional<ContainerRequest> Context::request_for(InspectedContainer container,
                                                     TimePoint pod_seen_at, PodMatch match) {
  KubeletDevices devices = find_kubelet_devices(
      container.spec, view(), node.read_at(Source::kKubelet) >= pod_seen_at, *kubelet, match);
  refresh_engine(devices.devices).IgnoreError();  // PlacementGate reports it.
  auto request =
      make_request(std::move(container), std::move(devices), *view().topology, why_memory_stays());
  if (!request) return request;
  add_pod_spec(node.readings, *ledger, *request);
  // With no topology policy, the kubelet's choice of tokens says nothing of its devices.
  if (kubelet->settings.topology_policy != "none")
    request->pod.containers.front().steered_to = count_by_node(request->kubelet.cpu_tokens);
  if (is_shadow()) {
    request->actual.reset();
    request->runtime.stored = {};
  }
  return request;
}

}  // namespace berth::allocate
