// Holds the tree to its rule of which layer may include which.

#include <doctest/doctest.h>

#include <algorithm>
#include <filesystem>
#include <map>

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

}  // namespace
}  // namespace berth::test
