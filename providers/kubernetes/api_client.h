#pragma once

#include <absl/status/statusor.h>
#include <nlohmann/json.hpp>

#include <functional>
#include <memory>
#include <string>

#include "providers/kubernetes/access.h"

namespace berth::kubernetes {

using Json = nlohmann::json;

// One object, or the collection that it is to be created in.
struct ApiObject {
  std::string group_version;  // "v1", "apps/v1".
  std::string resource;       // "nodes".
  std::string namespace_name;
  std::string name;
  bool metadata_only = false;
  std::string field_selector;  // To list and watch many, in place of `name`. Empty for all.
};

// A blocking client for one thread. Failures are NOT_FOUND, ABORTED (a conflict),
// INVALID_ARGUMENT (the object is refused), or name what an admin has to mend.
class ApiClient {
 public:
  // Each wait ends once `cancel` is readable.
  explicit ApiClient(int cancel = -1) : cancel_(cancel) {}

  void configure(AccessSettings settings) { settings_ = std::move(settings); }

  absl::StatusOr<Json> get(const ApiObject& api_object);
  absl::StatusOr<Json> create(const ApiObject& api_object, const Json& object);
  absl::StatusOr<Json> update(const ApiObject& api_object, const Json& object);
  // An array is a JSON patch, and an object a merge patch.
  absl::StatusOr<Json> patch(const ApiObject& api_object, const Json& changes);
  // Only if it is still the object with this UID.
  absl::Status remove(const ApiObject& api_object, const std::string& uid);

  // Hands over the objects one at a time, and returns the list's resource version.
  absl::StatusOr<std::string> list(const ApiObject& api_object,
                                   const std::function<void(Json)>& take);
  // Hands over each event after that version: its type, such as DELETED or BOOKMARK, and its
  // object. OK when the server ends the watch in the ordinary way; OUT_OF_RANGE if the version has
  // expired (410 Gone).
  absl::Status watch(const ApiObject& api_object, const std::string& resource_version,
                     Duration length,
                     const std::function<void(const std::string& type, Json)>& take);

  // What the last reply's Retry-After asked for.
  [[nodiscard]] Duration retry_after() const { return retry_after_; }

 private:
  struct Request {
    std::string_view verb;  // As RBAC has it.
    std::string_view method;
    std::string suffix;  // After the collection's path.
    std::string_view content_type = "application/json";
    std::string body;
    std::size_t most_reply_bytes = 4 * kMiB;  // etcd takes objects of 1.5 MiB.
    // For a watch: takes what it can of the body so far.
    std::function<absl::Status(std::string& body)> consume;
  };

  // Returns the reply's body.
  absl::StatusOr<std::string> send(const ApiObject& api_object, const Request& request);
  absl::StatusOr<Json> call(const ApiObject& api_object, const Request& request);
  absl::Status connect(const Access& access, TimePoint deadline);

  int cancel_;
  AccessSettings settings_;
  std::unique_ptr<HttpsConnection> connection_;
  std::pair<HttpsUrl, TlsIdentity> connected_to_;
  TimePoint last_used_;
  Duration retry_after_{};
};

// The text at a JSON pointer; empty if there is none.
std::string text_at(const Json& object, const std::string& pointer);

}  // namespace berth::kubernetes
