#pragma once

#include <absl/status/statusor.h>

#include <functional>
#include <memory>
#include <string>

#include "base/units.h"
#include "providers/kubernetes/access.h"

namespace berth::kubernetes {

// A blocking connection whose server is verified. Each wait ends at its deadline, or with
// CANCELLED once `cancel` is readable.
class TlsConnection {
 public:
  static absl::StatusOr<std::unique_ptr<TlsConnection>> open(const HttpsUrl& server,
                                                             const TlsIdentity& identity,
                                                             int cancel, TimePoint deadline);
  virtual ~TlsConnection() = default;

  virtual absl::Status write(std::string_view bytes, TimePoint deadline) = 0;
  // Appends some bytes; none only if the server has closed the connection.
  virtual absl::Status read(std::string& bytes, TimePoint deadline) = 0;
  // Between requests, anything to read means that the server has hung up.
  [[nodiscard]] virtual bool is_quiet() const = 0;
};

}  // namespace berth::kubernetes
