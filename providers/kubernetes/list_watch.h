#pragma once

#include <functional>
#include <stop_token>
#include <string>

#include "providers/kubernetes/api_client.h"

namespace berth::kubernetes {

// Follows one object or a selection of them, as client-go's Reflector does: it lists once, and then
// watches from the last version that it has seen.
class ListWatch {
 public:
  // A list replaces all that is known: its items come one by one, and then on_listed().
  struct Handlers {
    std::function<void(Json)> on_list_item;
    std::function<void()> on_listed;
    std::function<void(Json, bool is_deleted)> on_change;
  };

  explicit ListWatch(Handlers handlers) : handlers_(std::move(handlers)) {}

  // Blocks for as long as one watch lasts. Call it again and again, with a back-off after a
  // failure.
  absl::Status run(ApiClient& api, const ApiObject& api_object);

 private:
  absl::Status list_and_watch(ApiClient& api, const ApiObject& api_object);

  Handlers handlers_;
  std::string resource_version_;  // Empty if a list is needed.
};

// Runs watches until a stop is requested, with a back-off after each failure. That may have broken
// off a list, whose items `on_failure` must then drop.
void keep_watching(const AccessSettings& access, const ApiObject& api_object,
                   ListWatch::Handlers handlers,
                   const std::function<void(const absl::Status&)>& on_failure,
                   const std::stop_token& stop);

}  // namespace berth::kubernetes
