#include "providers/kubernetes/list_watch.h"

#include <fmt/format.h>

#include "base/os/waiter.h"
#include "base/status.h"
#include "providers/kubernetes/backoff.h"

namespace berth::kubernetes {

absl::Status ListWatch::run(ApiClient& api, const ApiObject& api_object) {
  absl::Status status;
  try {
    status = list_and_watch(api, api_object);
  } catch (const Json::exception& error) {
    // The server's JSON may have any shape, and reading it as another throws.
    status =
        absl::DataLossError(fmt::format("the API server's reply makes no sense: {}", error.what()));
  }
  if (!status.ok()) resource_version_.clear();
  return status;
}

absl::Status ListWatch::list_and_watch(ApiClient& api, const ApiObject& api_object) {
  using namespace std::chrono_literals;
  const bool lists = resource_version_.empty();
  if (lists) {
    ASSIGN_OR_RETURN(resource_version_, api.list(api_object, handlers_.on_list_item));
    handlers_.on_listed();
  }

  const TimePoint began = Clock::now();
  const auto length = std::chrono::duration_cast<Duration>(30min * (1 + random_share()));
  const absl::Status ended =
      api.watch(api_object, resource_version_, length, [&](const std::string& type, Json object) {
        resource_version_ = text_at(object, "/metadata/resourceVersion");
        if (type != "BOOKMARK") handlers_.on_change(std::move(object), type == "DELETED");
      });
  // Proxies cut long watches short, and the client ends one that has been quiet for five minutes.
  // Neither is a failure, unless it happens at once.
  const bool has_lasted = Clock::now() - began > 20s;
  if (absl::IsOutOfRange(ended) && (has_lasted || !lists)) {
    resource_version_.clear();
    return absl::OkStatus();
  }
  if (has_lasted && (ended.ok() || absl::IsUnavailable(ended) || absl::IsDeadlineExceeded(ended)))
    return absl::OkStatus();
  return ended.ok() ? absl::UnavailableError("the API server ends the watch at once") : ended;
}

void keep_watching(const AccessSettings& access, const ApiObject& api_object,
                   ListWatch::Handlers handlers,
                   const std::function<void(const absl::Status&)>& on_failure,
                   const std::stop_token& stop) {
  const Waiter cancel;
  const std::stop_callback cancel_on_stop(stop, [&] { cancel.wake(); });
  ApiClient api(cancel.descriptor());
  api.configure(access);
  ListWatch watch(std::move(handlers));
  for (int failures = 0; !stop.stop_requested();) {
    const absl::Status ended = watch.run(api, api_object);
    failures = ended.ok() ? 0 : failures + 1;
    if (!ended.ok()) on_failure(ended);
    cancel.wait_until(stop, Clock::now() + backoff(failures, api.retry_after(), random_share()));
  }
}

}  // namespace berth::kubernetes
