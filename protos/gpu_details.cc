#include "protos/gpu_details.h"

namespace berth {

v1::Gpu to_message(const GpuDetails& details) {
  v1::Gpu message;
  message.set_uuid(details.uuid);
  if (details.index) message.set_index(*details.index);
  if (details.memory_bytes) message.set_memory_bytes(*details.memory_bytes);
  message.set_health(std::string(name_of(details.health)));
  message.set_health_reason(details.health_reason);
  message.set_split_by(details.split_by);
  message.set_xgmi_hive(details.xgmi_hive);
  for (const MigDevice& mig : details.mig_devices) {
    v1::MigDevice& entry = *message.add_mig_devices();
    entry.set_uuid(mig.uuid);
    entry.set_product(mig.product);
    if (mig.memory_bytes) entry.set_memory_bytes(*mig.memory_bytes);
    if (mig.gpu_instance) entry.set_gpu_instance_id(*mig.gpu_instance);
  }
  for (const NvLink& link : details.nvlinks) {
    v1::NvLink& entry = *message.add_nvlinks();
    entry.set_peer(link.peer);
    entry.set_links(link.links);
  }
  return message;
}

GpuDetails to_details(const v1::Gpu& message) {
  const auto memory_of = [](const auto& owner) {
    return owner.has_memory_bytes() ? std::optional(owner.memory_bytes()) : std::nullopt;
  };
  GpuDetails details{.uuid = message.uuid(),
                     .index = message.has_index() ? std::optional(message.index()) : std::nullopt,
                     .memory_bytes = memory_of(message),
                     .health_reason = message.health_reason(),
                     .split_by = message.split_by(),
                     .xgmi_hive = message.xgmi_hive()};
  for (const Health health : {Health::kHealthy, Health::kUnhealthy}) {
    if (message.health() == name_of(health)) details.health = health;
  }
  for (const v1::MigDevice& mig : message.mig_devices()) {
    details.mig_devices.push_back({.uuid = mig.uuid(),
                                   .product = mig.product(),
                                   .memory_bytes = memory_of(mig),
                                   .gpu_instance = mig.has_gpu_instance_id()
                                                       ? std::optional(mig.gpu_instance_id())
                                                       : std::nullopt});
  }
  for (const v1::NvLink& link : message.nvlinks()) {
    details.nvlinks.push_back({.peer = link.peer(), .links = link.links()});
  }
  return details;
}

}  // namespace berth
