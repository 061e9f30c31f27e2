#pragma once

#include <map>
#include <set>
#include <string>

#include "base/os/files.h"
#include "base/os/host_root.h"
#include "model/kernel.h"

namespace berth {

// What one Container Device Interface spec defines.
struct CdiSpec {
  std::string kind;  // "nvidia.com/gpu".
  std::set<std::string> devices;
};

// Takes YAML or JSON. A spec that does not parse defines nothing, for the runtime either.
CdiSpec parse_cdi_spec(const std::string& text);

// The CDI specs in the runtimes' default folders. A file is read again only when it has changed.
class CdiSpecs {
 public:
  explicit CdiSpecs(HostRoot root) : root_(std::move(root)) {}

  CdiKinds read();

 private:
  HostRoot root_;
  std::map<std::string, std::pair<FileIdentity, CdiSpec>> specs_;  // By path.
};

}  // namespace berth
