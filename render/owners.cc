#include <fmt/format.h>

#include "render/layout.h"
#include "render/phrases.h"
#include "render/text.h"

namespace berth::render {

std::string owners(const v1::LookupResponse& response) {
  std::string out;
  const auto add = [&](std::string_view label, const std::string& value) {
    if (!value.empty()) out += paragraph(fmt::format("{:15}", label), value);
  };
  if (response.has_device()) {
    const v1::Device& device = response.device();
    add("Device:", fmt::format("{} {} on NUMA node {}: {}", device.kind(), device.pci_address(),
                               node_list(device.numa_nodes()),
                               join({device_phrase(device), device.gpu().uuid()})));
  }
  add("CPU:", response.cpu_use());
  if (response.has_container_pid()) add("PID inside:", std::to_string(response.container_pid()));
  for (const v1::Pod& pod : response.pods()) {
    add("Pod:", pod.name().empty() ? "(name unknown: the runtime has not listed it)"
                                   : subject(pod.namespace_(), pod.name()));
    add("  UID:", pod.uid());
    add("  QoS class:", pod.qos_class());
    for (const v1::Container& container : pod.containers()) {
      add("  Container:", container.name());
      add("    Id:", container.id());
      add("    Holds:", holdings_phrase(container));
      if (container.has_effective_cpus()) {
        add("    In force:", fmt::format("cpus {}; memory on {}", container.effective_cpus(),
                                         effective_mems_phrase(container)));
      }
    }
  }
  for (const v1::ContainerNoise& one : response.noise()) out += "Noise on " + container_noise(one);
  return response.pods().empty() ? out + "It belongs to no pod.\n" : out;
}

std::string past_owners(const v1::LookupResponse& response, const std::string& time) {
  if (response.assignments().empty()) return "No pod held it at " + time + ".\n";
  std::string out = paragraph("At:      ", time);
  for (const v1::Event& one : response.assignments()) {
    out += paragraph("Holder:  ", subject(one.namespace_(), one.pod(), one.container()));
    if (!one.pod_uid().empty()) out += paragraph("  UID:   ", one.pod_uid());
    out += paragraph("  Held:  ", one.detail()) + paragraph("  From:  ", one.time()) +
           paragraph("  Until: ", one.ended().empty() ? "the end of the history" : one.ended());
  }
  return out;
}

}  // namespace berth::render
