#include "agent/publish/pod_events.h"

#include <fmt/format.h>
#include <xxhash.h>

#include "base/text.h"

namespace berth::publish {
namespace {

std::string object_name(const PodEvent& event) {
  std::string name = event.pod.name.substr(0, 200);
  while (name.ends_with('.') || name.ends_with('-')) name.pop_back();
  const std::string key = event.pod.uid + '/' + event.key;
  return fmt::format("{}.{:016x}", name, XXH3_64bits(key.data(), key.size()));
}

}  // namespace

absl::Status post_warning(const PodEvent& event, const std::string& node_name, ApiClient& api) {
  constexpr std::size_t kLongestMessage = 1024;
  const std::string time = format_time(std::chrono::system_clock::now());
  const Json object = {{"apiVersion", "v1"},
                       {"kind", "Event"},
                       {"metadata", {{"name", object_name(event)}}},
                       {"involvedObject",
                        {{"apiVersion", "v1"},
                         {"kind", "Pod"},
                         {"namespace", event.pod.namespace_name},
                         {"name", event.pod.name},
                         {"uid", event.pod.uid}}},
                       {"type", "Warning"},
                       {"reason", event.reason},
                       {"message", printable(event.message.substr(0, kLongestMessage))},
                       {"source", {{"component", "berth"}, {"host", node_name}}},
                       {"reportingComponent", "berth"},
                       {"reportingInstance", node_name},
                       {"firstTimestamp", time},
                       {"lastTimestamp", time},
                       {"count", 1}};
  return api
      .create(
          {.group_version = "v1", .resource = "events", .namespace_name = event.pod.namespace_name},
          object)
      .status();
}

}  // namespace berth::publish
