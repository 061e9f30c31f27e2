#pragma once

#include <absl/status/statusor.h>

#include <string>

#include "base/http/client.h"

namespace berth::kubernetes {

// The settings that say how to reach the API server.
struct AccessSettings {
  std::string kubeconfig;  // Empty for the pod's service account.
  std::string api_server;  // Overrides the address that either gives.
  bool operator==(const AccessSettings&) const = default;
};

struct Access {
  HttpsUrl server;
  TlsIdentity tls;
  std::string token;
};

// Reads the files anew, since tokens and certificates rotate.
absl::StatusOr<Access> read_access(const AccessSettings& settings);

}  // namespace berth::kubernetes
