#include "providers/kubelet/command_line.h"

#include <unistd.h>

#include <algorithm>

#include "base/os/files.h"
#include "providers/process/process.h"

namespace berth {
namespace {

// Any user or pod can name a process "kubelet", and so point Berth at files of its choosing.
bool could_be_the_kubelet(const std::string& process) {
  // Asked first, because reading a command line blocks while its process is stuck in a fault.
  if (read_attribute(process + "/comm").value_or("kubelet") != "kubelet") return false;
  const auto directory = identify(process);
  return directory.ok() && (directory->owner == 0 || directory->owner == ::geteuid()) &&
         !read_process(process).value_or(Process()).owner;
}

KubeletCommandLine parse(const std::vector<std::string_view>& arguments) {
  KubeletCommandLine line;
  for (std::size_t i = 1; i < arguments.size(); ++i) {
    if (!arguments[i].starts_with("--")) continue;
    const std::size_t equals = arguments[i].find('=');
    std::string name(arguments[i].substr(0, equals).substr(2));
    std::ranges::replace(name, '_', '-');  // The kubelet takes either.
    if (equals != std::string_view::npos) {
      line.flags.emplace(name, arguments[i].substr(equals + 1));
    } else if (i + 1 < arguments.size() && !arguments[i + 1].starts_with('-')) {
      line.flags.emplace(name, arguments[++i]);
    }
  }
  return line;
}

}  // namespace

std::optional<std::string> KubeletCommandLine::last(const std::string& name) const {
  const auto [begin, end] = flags.equal_range(name);
  return begin == end ? std::nullopt : std::optional(std::prev(end)->second);
}

std::optional<std::string> KubeletCommandLine::path(const std::string& name) const {
  const std::string value = last(name).value_or("");
  if (value.empty()) return std::nullopt;
  return value.starts_with('/') ? value : working_directory + '/' + value;
}

std::optional<KubeletCommandLine> find_kubelet_command_line(const HostRoot& root) {
  for (const std::string& pid : list_directory(root.path("/proc"))) {
    const std::string process = root.path("/proc/" + pid);
    if (!parse_number<int>(pid) || !could_be_the_kubelet(process)) continue;
    const std::string text = read_attribute(process + "/cmdline").value_or("");
    const std::vector<std::string_view> arguments = split(text, '\0');
    if (base_name(std::string(arguments[0])) != "kubelet") continue;
    KubeletCommandLine line = parse(arguments);
    line.working_directory = read_link(process + "/cwd");
    return line;
  }
  return std::nullopt;
}

}  // namespace berth
