#include "agent/publish/fleet_removal.h"

#include <fmt/format.h>

#include <limits>
#include <thread>

#include "agent/publish/publish_target.h"
#include "base/status.h"
#include "base/text.h"

namespace berth::publish {
namespace {

// The number of nodes that have yet to finish; nothing while the controller has not counted them.
absl::StatusOr<std::optional<int>> advance(const ApiObject& target, ApiClient& api) {
  ASSIGN_OR_RETURN(const Json set, api.get(target));
  const std::string arguments = "/spec/template/spec/containers/0/args/";
  if (const std::string command = text_at(set, arguments + '0'); command != "uninstall") {
    if (command != "run")
      return absl::InvalidArgumentError(target.name + " does not run Berth's agent");
    const Json strategy = {{"type", "RollingUpdate"},
                           {"rollingUpdate", {{"maxUnavailable", "100%"}, {"maxSurge", 0}}}};
    RETURN_IF_ERROR(
        api.patch(target,
                  Json::array(
                      {{{"op", "test"}, {"path", arguments + '0'}, {"value", "run"}},
                       {{"op", "replace"}, {"path", arguments + '0'}, {"value", "uninstall"}},
                       {{"op", "add"}, {"path", arguments + '-'}, {"value", "--stay"}},
                       {{"op", "add"}, {"path", "/spec/updateStrategy"}, {"value", strategy}}}))
            .status());
    return std::nullopt;
  }
  const auto number = [&](const char* path) { return set.value(Json::json_pointer(path), 0); };
  if (number("/status/observedGeneration") < number("/metadata/generation")) return std::nullopt;
  return number("/status/desiredNumberScheduled") -
         std::min(number("/status/updatedNumberScheduled"), number("/status/numberReady"));
}

}  // namespace

absl::Status uninstall_daemon_set(const std::string& name, const Config& config,
                                  Duration hung_after) {
  const std::vector<std::string_view> parts = split(name, '/');
  if (parts.size() != 2 || parts[0].empty() || parts[1].empty())
    return absl::InvalidArgumentError(fmt::format("'{}' is not NAMESPACE/NAME", excerpt(name)));
  const ApiObject target{.group_version = "apps/v1",
                         .resource = "daemonsets",
                         .namespace_name = std::string(parts[0]),
                         .name = std::string(parts[1])};
  ApiClient api;
  api.configure({.kubeconfig = config.kubeconfig, .api_server = config.api_server});
  int fewest = std::numeric_limits<int>::max();
  for (TimePoint deadline = Clock::now() + hung_after;;) {
    const auto left = advance(target, api);
    // A large fleet takes long, so keep waiting as long as nodes keep finishing.
    if (left.ok() && left->value_or(fewest) < fewest) {
      fewest = **left;
      deadline = Clock::now() + hung_after;
    }
    if (left.ok() && left->has_value() && **left <= 0) return absl::OkStatus();
    if (absl::IsNotFound(left.status()) || absl::IsInvalidArgument(left.status()) ||
        absl::IsFailedPrecondition(left.status()))
      return left.status();
    if (Clock::now() >= deadline) {
      RETURN_IF_ERROR(left.status());
      return absl::DeadlineExceededError(fmt::format(
          "{} not finished, with no progress for {}; the logs of the pods that are not ready say "
          "why",
          left->has_value() ? count_of(**left, "node") + (**left == 1 ? " has" : " have")
                            : "the nodes have",
          format_duration(hung_after)));
    }
    std::this_thread::sleep_for(std::max<Duration>(std::chrono::seconds(1), api.retry_after()));
  }
}

}  // namespace berth::publish
