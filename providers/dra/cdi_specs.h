#pragma once

#include <absl/status/statusor.h>

#include <map>
#include <string>
#include <vector>

#include "base/os/files.h"
#include "base/os/host_root.h"
#include "model/dra.h"
#include "model/kernel.h"

namespace berth {

// What one Container Device Interface spec defines.
struct CdiSpec {
  std::string kind;                          // "nvidia.com/gpu".
  std::map<std::string, CdiDevice> devices;  // With their own edits, and not the whole file's.
};

// Takes YAML or JSON. A spec that does not parse defines nothing, for the runtime either.
absl::StatusOr<CdiSpec> parse_cdi_spec(const std::string& text);

// The CDI specs in the runtimes' default folders. A file is read again only when it has changed.
class CdiSpecs {
 public:
  explicit CdiSpecs(HostRoot root) : root_(std::move(root)) {}

  // Tells whether any file has come, gone or changed.
  bool refresh();
  // Cheap, and blind to a file that is written in place.
  [[nodiscard]] bool has_a_folder_changed() const;

  [[nodiscard]] CdiKinds kinds() const;
  // By "vendor/class=name", as the runtime resolves those.
  [[nodiscard]] std::map<std::string, CdiDevice> devices() const;
  // What is wrong with each spec that does not parse, by the host's path.
  [[nodiscard]] std::map<std::string, std::string> damaged() const;

 private:
  struct File {
    FileIdentity identity;
    absl::StatusOr<CdiSpec> spec;
  };

  HostRoot root_;
  std::map<std::string, FileIdentity> folders_;  // By the path that the agent sees.
  std::map<std::string, File> files_;            // By the host's path.
};

}  // namespace berth
