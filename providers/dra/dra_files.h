#pragma once

#include <optional>
#include <string>

#include "protos/dra_facts.pb.h"
#include "providers/dra/cdi_specs.h"

namespace berth {

// What the node has on its disk of DRA. Each file is parsed again only when it has changed.
class DraFiles {
 public:
  explicit DraFiles(const HostRoot& root) : root_(root), specs_(root) {}

  // Brings `state` up to date, and tells whether it has changed. Pass the same one each time.
  bool refresh(const std::string& kubelet_directory, DraState& state);
  // The CDI specs are read only once there has been a claim. This tells of one that the checkpoint
  // may not show.
  void expect_claims() { has_seen_claims_ = true; }

 private:
  bool refresh_checkpoint(const std::string& path, DraState& state);
  bool refresh_drivers(const std::string& registry, DraState& state);
  bool refresh_specs(bool claims_have_changed, DraState& state);

  HostRoot root_;
  CdiSpecs specs_;
  std::optional<FileIdentity> checkpoint_file_;
  absl::Status checkpoint_damage_;
  std::optional<FileIdentity> registry_;
  bool has_seen_claims_ = false;
  TimePoint scan_specs_at_;
};

// These leave out the checkpoint, which a snapshot has in the kubelet's own format.
facts::Dra to_message(const DraState& state);
DraState to_reading(const facts::Dra& message);

}  // namespace berth
