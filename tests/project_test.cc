// Holds the tree to its own rules: which layer may include which, and docs that match the code.

#include <doctest/doctest.h>

#include <algorithm>
#include <filesystem>
#include <map>

#include "agent/reconcile/checks/check.h"
#include "config/config.h"
#include "tests/support/agent.h"

namespace berth::test {
namespace {

// Besides itself and model/.
const std::map<std::string, Words> kMayInclude = {
    {"model/", {}},
    {"protos/", {}},
    {"qrm/", {}},
    {"agent/placement/", {"protos/", "providers/", "qrm/", "config/", "agent/reconcile/"}},
    {"agent/deviceplugin/",
     {"protos/", "providers/", "qrm/", "config/", "agent/reconcile/", "agent/placement/"}},
    {"agent/publish/", {"providers/", "config/", "agent/reconcile/", "agent/placement/"}},
    {"examples/", {"protos/", "providers/os/", "providers/rpc/"}},
    {"providers/", {"protos/", "ttrpc/"}},
    {"agent/reconcile/", {}},
    {"config/", {"providers/os/", "providers/yaml/", "qrm/", "agent/reconcile/checks/check.h"}},
    {"render/", {"protos/"}},
    {"agent/serve/", {"protos/", "providers/os/", "providers/rpc/", "agent/reconcile/", "render/"}},
    {"demo/", {"protos/", "providers/"}},
    {"agent/daemon/", {"protos/", "providers/", "config/", "agent/"}},
    {"cli/", {"protos/", "providers/", "config/", "agent/", "render/", "demo/"}},
};

// The pure layers have no I/O, threads or clock.
const Words kImpure = {"<thread>",   "<mutex>",   "<fstream>", "<filesystem>",
                       "<unistd.h>", "<hwloc.h>", "<grpc",     "::now()"};

TEST_CASE("no include points the wrong way") {
  int includes = 0;
  for (const auto& [layer, others] : kMayInclude) {
    const Words allowed = others + Words{layer, "model/"};
    for (const auto& entry : std::filesystem::recursive_directory_iterator(layer)) {
      if (entry.path().extension() != ".h" && entry.path().extension() != ".cc") continue;
      INFO(entry.path().string());
      const std::string text = must(read_file(entry.path()));
      for (const std::string_view line : split(text, '\n')) {
        if (!line.starts_with("#include \"")) continue;
        ++includes;
        CHECK_MESSAGE(std::ranges::any_of(allowed,
                                          [&](const std::string& prefix) {
                                            return line.substr(10).starts_with(prefix);
                                          }),
                      line);
      }
      if (layer != "model/" && layer != "qrm/" && layer != "agent/reconcile/" && layer != "render/")
        continue;
      for (const std::string& impure : kImpure) CHECK_MESSAGE(!has(text, impure), impure);
    }
  }
  CHECK(includes > 100);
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

TEST_CASE("the configs in the docs are valid") {
  for (const std::string page : {"configuration", "policies", "extending"}) {
    const std::string docs = must(read_file("docs/" + page + ".md"));
    const std::size_t begin = docs.find("```yaml\n") + 8;
    const TemporaryDirectory folder;
    must(
        write_file(folder.path() + "/c.yaml", docs.substr(begin, docs.find("```", begin) - begin)));
    CHECK_MESSAGE(berth({"config", "check", folder.path() + "/c.yaml"}).status == 0, page);
  }
}

}  // namespace
}  // namespace berth::test
