#include "agent/allocate/context.h"

#include "agent/allocate/pod_spec_signs.h"

namespace berth::allocate {

// A kubelet whose checkpoint and config disagree does not start, so the checkpoint is what runs.
std::string Context::kubelet_cpu_policy() const {
  return kubelet->cpu_checkpoint ? kubelet->cpu_checkpoint->policy
                                 : kubelet->settings.cpu_policy.value_or("");
}

bool Context::may_pin_memory() const {
  return (kubelet->memory_checkpoint ? kubelet->memory_checkpoint->policy
                                     : kubelet->settings.memory_policy) == "None";
}

Ledger::Options Context::ledger_options() const {
  return {.engine = engines.engine(),
          .dry_run = settings.mode == Mode::kDryRun,
          .update_gpu_containers = settings.update_gpu_containers,
          .may_pin_memory = may_pin_memory()};
}

absl::Status Context::refresh_engine(const std::vector<DeviceRef>& given) {
  absl::Status status = engines.refresh(settings, node.view, kubelet->settings, given);
  if (ledger && ledger->options() != ledger_options()) ledger->configure(ledger_options());
  return status;
}

std::optional<ContainerRequest> Context::request_for(InspectedContainer container,
                                                     TimePoint pod_seen_at) {
  KubeletDevices devices = find_kubelet_devices(container.spec.ref, view(),
                                                node.read_at(Source::kKubelet) >= pod_seen_at,
                                                kubelet->device_checkpoint);
  refresh_engine(devices.devices).IgnoreError();  // PlacementGate reports it.
  auto request =
      make_request(std::move(container), std::move(devices), *view().topology, may_pin_memory());
  if (request) add_pod_spec(node.readings, *ledger, *request);
  return request;
}

}  // namespace berth::allocate
