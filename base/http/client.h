#pragma once

#include <absl/status/statusor.h>

#include <functional>
#include <map>
#include <memory>
#include <string>

#include "base/units.h"
#include "base/url.h"

namespace berth {

// Certificates and keys are PEM text.
struct TlsIdentity {
  std::string server_name;
  std::string authority;  // Empty for the host's own trust store.
  std::string certificate;
  std::string key;
  bool operator==(const TlsIdentity&) const = default;
};

struct HttpsRequest {
  std::string_view method;
  std::string target;  // The path and the query.
  std::map<std::string, std::string> headers;
  std::string body;
  std::size_t max_reply_bytes = 0;

  // For a reply that is a stream: takes what it can of the body so far, if the status is 200. Each
  // time, the deadline moves to `longest_quiet` from now.
  std::function<absl::Status(std::string& body)> consume;
  Duration longest_quiet{};
};

struct HttpsReply {
  unsigned status = 0;
  std::string retry_after;  // The header's value.
  std::string body;
};

// A blocking connection whose server is verified. Each wait ends at its deadline, or with
// CANCELLED once the descriptor `cancel` is readable.
class HttpsConnection {
 public:
  static absl::StatusOr<std::unique_ptr<HttpsConnection>> open(const HttpsUrl& server,
                                                               const TlsIdentity& identity,
                                                               int cancel, TimePoint deadline);
  virtual ~HttpsConnection() = default;

  virtual absl::StatusOr<HttpsReply> send(const HttpsRequest& request, TimePoint deadline) = 0;
  // False after a failure, and once the server has hung up or said that it will.
  [[nodiscard]] virtual bool is_reusable() = 0;
};

}  // namespace berth
