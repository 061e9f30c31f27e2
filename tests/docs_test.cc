// Holds the manual to the code, and runs its examples.

#include <fmt/format.h>
#include <re2/re2.h>

#include <algorithm>
#include <filesystem>

#include "agent/reconcile/checks/check.h"
#include "config/config.h"
#include "tests/support/cluster.h"
#include "tests/support/fixtures.h"

namespace berth::test {
namespace {

Words all_matches(const std::string& text, const RE2& pattern) {
  Words found;
  re2::StringPiece rest(text);
  for (std::string match; RE2::FindAndConsume(&rest, pattern, &match);) found.push_back(match);
  return found;
}

std::map<std::string, std::string> manual() {
  std::map<std::string, std::string> pages = {{"README.md", must(read_file("README.md"))}};
  for (const std::string& name : list_directory("docs")) {
    if (name.ends_with(".md")) pages["docs/" + name] = must(read_file("docs/" + name));
  }
  return pages;
}

Words blocks_of(const std::string& page, const std::string& language) {
  return all_matches(page, "(?s)```" + language + "\n(.*?)```");
}

TEST_CASE("the docs have every setting as it is declared") {
  const std::string docs = must(read_file("docs/configuration.md"));
  for (const Setting& setting : all_settings()) {
    const std::string shown =
        setting.default_value.empty() ? "" : '`' + std::string(setting.default_value) + "` ";
    const std::string row = "| `" + std::string(setting.key) + "` | " + shown + "| " +
                            std::string(setting.help) + (setting.is_list ? " (a list)" : "") +
                            (setting.needs_restart ? " (needs a restart)" : "") + " |";
    CHECK_MESSAGE(has(docs, row), row);
  }
}

TEST_CASE("the docs have every option of every policy as it is declared") {
  const std::string docs = must(read_file("docs/policies.md"));
  for (const qrm::PolicyKind& kind : qrm::all_policies()) {
    for (const qrm::Option& option : kind.options) {
      const std::string shown =
          option.default_value.empty() ? "" : '`' + std::string(option.default_value) + "` ";
      const std::string row =
          "| `" + std::string(option.name) + "` | " + shown + "| " + std::string(option.help);
      CHECK_MESSAGE(has(docs, row), row);
    }
  }
}

TEST_CASE("the docs have a section for every finding") {
  const std::string docs = must(read_file("docs/findings.md"));
  for (const Check& check : all_checks())
    CHECK_MESSAGE(has(docs, "\n## " + std::string(check.kind) + '\n'), check.kind);
}

TEST_CASE("the docs have no finding or metric that the code lacks, and lack no metric") {
  for (const std::string& kind :
       all_matches(must(read_file("docs/findings.md")), R"(\n## ([a-z_]+)\n)"))
    CHECK_MESSAGE(std::ranges::count(all_checks(), kind, &Check::kind) > 0, kind);
  const Words metrics =
      all_matches(must(read_file("agent/serve/metrics.cc")), "\"(berth_[a-z_]+)\"");
  CHECK(metrics.size() > 30);
  for (const std::string& name : metrics)
    CHECK_MESSAGE(has(must(read_file("docs/metrics.md")), '`' + name + '`'), name);
  for (const auto& page : manual()) {
    for (const std::string& name : all_matches(page.second, R"(\b(berth_[a-z][a-z_]+))")) {
      std::string histogram = name;
      RE2::Replace(&histogram, "_(bucket|sum|count)$", "");
      CHECK_MESSAGE(std::ranges::count(metrics, name) + std::ranges::count(metrics, histogram) > 0,
                    page.first, ": ", name);
    }
  }
}

TEST_CASE("the docs have every command and flag, and no other") {
  std::string whole;
  for (const auto& [path, page] : manual()) whole += page;
  const auto is_setting = [](const std::string& flag) {
    return std::ranges::count(all_settings(), flag, &Setting::flag) > 0;
  };
  const Words commands = all_matches(berth({"--help"}).out, R"(\n  ([a-z]+)  )");
  CHECK(commands.size() > 10);
  for (const std::string& command : commands) {
    CHECK_MESSAGE(has(must(read_file("docs/operating.md")), "| `berth " + command), command);
    std::string help = berth({command, "--help"}).out;
    for (const std::string& inner : all_matches(help, R"(\n  ([a-z]+)  )"))
      help += berth({command, inner, "--help"}).out;
    const Words flags = all_matches(help, R"(\n +(?:-.,)?(--[a-z-]+))");
    for (const std::string& flag : flags)
      CHECK_MESSAGE(
          (flag == "--help" || is_setting(flag) || RE2::PartialMatch(whole, flag + "[^a-z-]")),
          command, " ", flag);
    for (const std::string& use :
         all_matches(whole, "(?:`|\n|/)berth " + command + "( [^`#|\n]*)")) {
      for (const std::string& flag : all_matches(use, " (--[a-z-]+)"))
        CHECK_MESSAGE((is_setting(flag) || std::ranges::count(flags, flag) > 0), command, use);
    }
  }
}

TEST_CASE("the docs' links lead somewhere") {
  for (const auto& [path, page] : manual()) {
    for (const std::string& link : all_matches(page, R"(\]\(([^):]+)\))")) {
      const std::vector<std::string_view> parts = split(link, '#');
      const std::string target =
          parts[0].empty() ? path : parent_of(path) + '/' + std::string(parts[0]);
      CHECK_MESSAGE(exists(target), link);
      if (parts.size() == 1) continue;
      Words anchors = all_matches(lower_case(read_file(target).value_or("")), "\n#+ (.*)");
      for (std::string& anchor : anchors) {
        RE2::GlobalReplace(&anchor, "[^a-z0-9_ -]", "");
        std::ranges::replace(anchor, ' ', '-');
      }
      CHECK_MESSAGE(std::ranges::count(anchors, parts[1]) > 0, link);
    }
  }
}

TEST_CASE("the configs in the docs are valid") {
  const TemporaryDirectory folder;
  int configs = 0;
  for (const std::string page : {"configuration", "device-plugin", "enforcing", "extending",
                                 "policies", "profiles", "publishing", "steering"}) {
    for (const std::string& block : blocks_of(must(read_file("docs/" + page + ".md")), "yaml")) {
      // The others are parts of pods, or values that only the chart has.
      if (RE2::PartialMatch(block,
                            "^(metadata|annotations|nodeSelector|resources|readNodeLabels):"))
        continue;
      ++configs;
      must(write_file(folder.path() + "/c.yaml", block));
      const Output checked = berth({"config", "check", folder.path() + "/c.yaml"});
      CHECK_MESSAGE(checked.status == 0, page, ": ", checked.err);
    }
  }
  CHECK(configs > 6);
}

// Each command of Berth's or grpcurl's, as it is written, beside an agent.
TEST_CASE_FIXTURE(WholeNode, "the commands in the docs give an answer") {
  const std::string desk = root.path() + "/desk";
  const std::string profiles = blocks_of(must(read_file("docs/profiles.md")), "yaml").at(0);
  const std::string pods = must(read_file(recording("busy/pods.yaml")));
  write_tree(desk, {{"pod.yaml", pods},
                    {"pods.yaml", pods},
                    {"profiles.yaml", profiles},
                    {"model_manifest.yaml", "a: {tags: {gpu_device: '2330:10de'}}"},
                    {"policy.yaml", blocks_of(must(read_file("docs/policies.md")), "yaml").at(0)}});
  std::filesystem::copy(recording("busy"), desk + "/snapshot");
  for (const char* folder : {"/examples", "/tests"})
    std::filesystem::create_directory_symlink(std::filesystem::current_path().string() + folder,
                                              desk + folder);
  const Agent agent(flags() + Words{"--config", desk + "/profiles.yaml"});
  wait_for_all_sources(agent);
  const Words environment = {"BERTH=unix://" + agent.socket(), "BERTH_SOCKET=" + agent.socket(),
                             "BERTH_HOST_ROOT=" + root.path(),
                             "BERTH_TOPOLOGY=" + node.topology_file(), "BERTH_STATE_DIR=" + desk};
  const RE2 commands(is_installed("grpcurl")
                         ? R"((?m)^(?:build/)?(berth [^&\n]*|grpcurl [^$]*\$BERTH .*)$)"
                         : R"((?m)^(?:build/)?(berth [^&\n]*)$)");
  int examples = 0;
  for (const std::string page : {"README", "docs/snapshots", "docs/planning", "docs/profiles",
                                 "docs/api", "docs/enforcing", "docs/history"}) {
    for (const std::string& block : blocks_of(must(read_file(page + ".md")), "sh")) {
      for (std::string command : all_matches(block, commands)) {
        if (command.ends_with("/Watch")) continue;  // It never ends.
        RE2::GlobalReplace(&command, "/tmp/", "");
        RE2::GlobalReplace(&command, "4242", std::to_string(node.pid_of("trainer")));
        RE2::GlobalReplace(&command, "0000:41:00.0", node.machine().gpu_address(0));
        const Output output =
            run({"/bin/sh", "-c",
                 fmt::format("cd '{}' && PATH='{}':$PATH && {}", desk, built(""), command)},
                environment);
        // For these, 1 is a verdict.
        const bool judges = RE2::PartialMatch(command, "^berth (check|plan|profiles|fleet)");
        CHECK_MESSAGE((output.status == 0 || (judges && output.status == 1)), command, "\n",
                      output.err);
        ++examples;
      }
    }
  }
  CHECK(examples > 10);
}

}  // namespace
}  // namespace berth::test
