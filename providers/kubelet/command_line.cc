#include "providers/kubelet/command_line.h"

#include <absl/strings/str_replace.h>
#include <unistd.h>

#include <algorithm>

#include "base/os/files.h"
#include "base/yaml/yaml_file.h"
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

// No value that Berth reads has a space, so quotes need not group words.
void add_words(std::string text, std::vector<std::string>& arguments) {
  std::erase_if(text, [](char c) { return c == '"' || c == '\''; });
  for (const std::string_view word : words(text)) arguments.emplace_back(word);
}

}  // namespace

void KubeletCommandLine::add(const std::vector<std::string>& arguments) {
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    if (!arguments[i].starts_with("--")) continue;
    const std::size_t equals = arguments[i].find('=');
    std::string name = arguments[i].substr(0, equals).substr(2);
    std::ranges::replace(name, '_', '-');  // The kubelet takes either.
    if (equals != std::string::npos) {
      flags.emplace(name, arguments[i].substr(equals + 1));
    } else if (i + 1 < arguments.size() && !arguments[i + 1].starts_with('-')) {
      flags.emplace(name, arguments[++i]);
    }
  }
}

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
    KubeletCommandLine line{.working_directory = read_link(process + "/cwd")};
    line.add({arguments.begin(), arguments.end()});
    return line;
  }
  return std::nullopt;
}

std::vector<std::string> arguments_in_environment_file(const std::string& text) {
  std::vector<std::string> arguments;
  const std::string joined = absl::StrReplaceAll(text, {{"\\\n", " "}});
  for (const std::string_view whole_line : split(joined, '\n')) {
    const std::string_view line = trim(whole_line);
    const std::size_t equals = line.find('=');
    if (line.starts_with('#') || line.starts_with(';') || equals == std::string_view::npos)
      continue;
    if (line.substr(0, equals).find("KUBELET") != std::string_view::npos)
      add_words(std::string(line.substr(equals + 1)), arguments);
  }
  return arguments;
}

std::vector<std::string> arguments_in_microk8s_file(std::string text) {
  text = absl::StrReplaceAll(text, {{"${SNAP_COMMON}", "/var/snap/microk8s/common"},
                                    {"$SNAP_COMMON", "/var/snap/microk8s/common"},
                                    {"${SNAP_DATA}", "/var/snap/microk8s/current"},
                                    {"$SNAP_DATA", "/var/snap/microk8s/current"}});
  std::vector<std::string> arguments;
  for (const std::string_view line : split(text, '\n')) {
    if (!trim(line).starts_with('#')) add_words(std::string(line), arguments);
  }
  return arguments;
}

absl::Status merge_k3s_arguments(const std::string& text, std::vector<std::string>& arguments) {
  // The file has the cluster's token too, so no message may quote it.
  try {
    for (const YAML::Node& document : load_documents(text)) {
      if (!document.IsMap()) continue;
      if (document["kubelet-arg"]) arguments.clear();
      for (const char* key : {"kubelet-arg", "kubelet-arg+"}) {
        const YAML::Node value = document[key];
        if (!value || value.IsNull()) continue;
        for (const std::string& argument :
             value.IsScalar() ? std::vector{value.Scalar()} : value.as<std::vector<std::string>>())
          arguments.push_back(argument.starts_with("--") ? argument : "--" + argument);
      }
    }
  } catch (const YAML::Exception& error) {
    return absl::InvalidArgumentError("line " + std::to_string(error.mark.line + 1) +
                                      " is not what k3s takes");
  }
  return absl::OkStatus();
}

}  // namespace berth
