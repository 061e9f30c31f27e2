#pragma once

#include <absl/status/statusor.h>

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "cli/reference.h"
#include "config/config_source.h"

namespace berth::cli {

// A command that cannot answer returns an error instead, which makes exit status 2.
enum class Answer : std::uint8_t { kFine = 0, kBad = 1 };
using Outcome = absl::StatusOr<Answer>;

// What was on the command line. Each command has only some of these.
struct Arguments {
  std::string config_file;
  SettingValues flags;
  std::string from;
  std::string output = "table";
  std::string path;  // The one positional argument.
  std::string fail_on = "warning";
  bool once = false;
  bool full = false;
  bool stay = false;
  bool all = false;
  bool dry_run = false;
  std::string daemon_set;
  Commands commands;

  std::optional<int> pid;
  std::optional<int> cpu;
  std::optional<std::string> device;
  std::optional<std::string> pod_uid;
  std::optional<std::string> container_id;

  std::optional<std::string> length;
  std::string since;
  std::string until;
  std::optional<std::string> at;

  // These are for `berth fleet`.
  std::string selector;
  std::string context;
  std::string kubeconfig;
  std::string namespace_name;
  std::string node_timeout = "10s";

  std::vector<std::string> manifests;
  std::vector<std::string> policy_files;
  std::vector<std::string> policies;
  std::map<std::string, std::string> kubelet_flags;
  bool with_environment = false;
  bool compare = false;
  bool running = false;

  std::vector<std::string> libraries;
  std::vector<std::string> expected_gpus;

  [[nodiscard]] bool json() const { return output == "json"; }
  [[nodiscard]] ConfigSource config_source() const {
    return ConfigSource::from_process(config_file, flags);
  }
};

Outcome run(const Arguments& arguments);
Outcome status(const Arguments& arguments);
Outcome check(const Arguments& arguments);
Outcome topology(const Arguments& arguments);
Outcome plan(const Arguments& arguments);
Outcome profiles(const Arguments& arguments);
Outcome uninstall(const Arguments& arguments);
Outcome explain(const Arguments& arguments);
Outcome noise(const Arguments& arguments);
Outcome release(const Arguments& arguments);
Outcome resume(const Arguments& arguments);
Outcome snapshot(const Arguments& arguments);
Outcome watch(const Arguments& arguments);
Outcome whois(const Arguments& arguments);
Outcome history(const Arguments& arguments);
Outcome fleet_status(const Arguments& arguments);
Outcome fleet_check(const Arguments& arguments);
Outcome fleet_plan(const Arguments& arguments);
Outcome fleet_explain(const Arguments& arguments);
Outcome fleet_snapshot(const Arguments& arguments);
Outcome demo(const Arguments& arguments);
Outcome config_check(const Arguments& arguments);
Outcome generate(const Arguments& arguments);
Outcome nvml_query(const Arguments& arguments);

}  // namespace berth::cli
