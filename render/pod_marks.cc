#include "render/pod_marks.h"

#include <algorithm>

namespace berth::render {
namespace {

bool holds_cpus(const v1::Pod& pod) {
  return !pod.cpus().empty() || !pod.init_cpus().empty() ||
         std::ranges::any_of(pod.containers(),
                             [](const v1::Container& one) { return !one.cpus().empty(); });
}

bool holds_memory_or_devices(const v1::Pod& pod) {
  return !pod.memory().empty() ||
         std::ranges::any_of(pod.containers(), [](const v1::Container& one) {
           return !one.memory().empty() ||
                  !std::ranges::all_of(one.devices(), &v1::PluginDevice::admin_access);
         });
}

// Capitals come first, since they are the easiest to read.
std::string marks_in_order_for(std::string_view key) {
  constexpr unsigned kPrime = 65521;
  unsigned hash = 0;
  for (const unsigned char byte : key) hash = ((hash * 31) + byte) % kPrime;
  std::string order;
  for (std::string marks : {"ABCDEFGHIJKLMNOPQRSTUVWXYZ", "abcdefghijklmnopqrstuvwxyz0123456789"}) {
    std::ranges::rotate(marks, marks.begin() + static_cast<std::ptrdiff_t>(hash % marks.size()));
    order += marks;
  }
  return order;
}

}  // namespace

std::string pod_key(const v1::Pod& pod) {
  return pod.name().empty() ? "uid " + pod.uid() : pod.namespace_() + '/' + pod.name();
}

std::map<std::string, char> pod_marks(const v1::Node& node) {
  std::map<std::string, char> marks;
  std::string taken;
  for (const auto holds : {holds_cpus, holds_memory_or_devices}) {
    for (const v1::Pod& pod : node.pods()) {
      const std::string key = pod_key(pod);
      if (pod.state() == "finished" || !holds(pod) || marks.contains(key)) continue;
      const std::string order = marks_in_order_for(key);
      const std::size_t free = order.find_first_not_of(taken);
      if (free == std::string::npos) return marks;
      taken += marks[key] = order[free];
    }
  }
  return marks;
}

}  // namespace berth::render
