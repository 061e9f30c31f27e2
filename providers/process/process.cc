#include "providers/process/process.h"

#include "base/os/files.h"

namespace berth {

std::optional<Process> read_process(const std::string& directory) {
  const auto cgroups = read_attribute(directory + "/cgroup");
  if (!cgroups) return std::nullopt;
  Process process;
  // "id:controllers:path", one line for each hierarchy.
  for (const std::string_view line : split(*cgroups, '\n')) {
    process.owner = cgroup_owner(line.substr(line.find(':', line.find(':') + 1) + 1));
    if (process.owner) break;
  }
  const std::string status = read_attribute(directory + "/status").value_or("");
  for (const std::string_view line : split(status, '\n')) {
    if (line.starts_with("NSpid:")) process.innermost_pid = parse_number<int>(words(line).back());
  }
  return process;
}

}  // namespace berth
