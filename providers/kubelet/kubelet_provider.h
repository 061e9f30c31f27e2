#pragma once

#include <absl/status/status.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "base/os/directory_watch.h"
#include "base/os/host_root.h"
#include "base/rpc/unordered_digest.h"
#include "model/kubelet.h"
#include "providers/kubelet/kubelet_client.h"
#include "providers/kubelet/kubelet_files.h"
#include "providers/kubelet/kubelet_paths.h"
#include "providers/kubelet/settling.h"

namespace berth {

struct KubeletOptions {
  rpc::ConnectionOptions connection;  // With no sockets, KubeletPathFinder's are tried.
  Duration settle_time{};
  Duration max_staleness{};
};

// Turns polls of the kubelet, and its files, into readings.
class KubeletProvider {
 public:
  struct Result {
    // Null if there is no trustworthy list. The same pointer for as long as nothing changes.
    std::shared_ptr<const KubeletReading> reading;
    // With a reading, a failure means that its allocatable part is from an earlier poll.
    absl::Status status;
  };
  enum class Change : std::uint8_t { kNone, kCheckpoint, kNewSocket };

  explicit KubeletProvider(const HostRoot& root) : paths_(root), files_(root) {}

  Result read(KubeletOptions options);

  // Readable when take_change() may have a reason to read at once.
  [[nodiscard]] int descriptor() const { return watch_.descriptor(); }
  [[nodiscard]] Change take_change() const;

 private:
  void follow_new_socket(const Endpoint& endpoint);

  Result poll(const KubeletOptions& options, TimePoint now);
  absl::Status take_allocatable(const absl::StatusOr<std::string>& reply, TimePoint now,
                                Duration max_staleness);

  KubeletPathFinder paths_;
  KubeletFiles files_;
  KubeletClient client_;
  DirectoryWatch watch_;
  SettleTimer settle_timer_;

  Endpoint endpoint_;

  std::optional<rpc::Digest> list_digest_;
  std::optional<rpc::Digest> allocatable_digest_;
  std::optional<Allocatable> allocatable_;
  std::optional<TimePoint> allocatable_failing_since_;
  std::shared_ptr<const KubeletReading> reading_;
  std::optional<TimePoint> failing_since_;
  bool outdated_ = false;  // Something has changed since reading_ was made.
};

}  // namespace berth
