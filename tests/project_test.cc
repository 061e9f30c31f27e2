// Holds the tree to its rule of which layer may include which.

#include <doctest/doctest.h>

#include <algorithm>
#include <filesystem>
#include <map>
#include <set>

#include "tests/support/agent.h"

namespace berth::test {
namespace {

struct Layer {
  // Besides itself, model/, and the parts of base/ that need no I/O.
  Words may_use;
  bool pure = false;  // It has no I/O, thread or clock.
};

const Words kBaseValues = {"base/backoff.h",  "base/pattern.h", "base/shared_value.h",
                           "base/spelling.h", "base/status.h",  "base/text.h",
                           "base/units.h",    "base/url.h"};

const std::map<std::string, Layer> kLayers = {
    {"base/", {}},
    {"model/", {.pure = true}},
    {"protos/", {{"base/rpc/method.h"}}},
    {"providers/", {{"base/", "protos/"}}},
    {"qrm/", {.pure = true}},
    {"config/", {{"base/", "qrm/", "agent/reconcile/"}}},
    {"render/", {{"protos/"}, true}},
    {"agent/reconcile/", {.pure = true}},
    {"agent/allocate/", {{"qrm/", "agent/reconcile/"}, true}},
    {"agent/plan/",
     {{"base/", "protos/", "providers/kubelet/", "qrm/", "config/", "agent/reconcile/",
       "agent/allocate/inventory.h", "agent/allocate/kubelet_holdings.h"}}},
    {"agent/plugins/",
     {{"base/", "protos/", "ttrpc/", "providers/", "qrm/", "config/", "agent/reconcile/",
       "agent/allocate/"}}},
    {"agent/actuate/", {{"base/", "protos/", "providers/"}}},
    {"agent/serve/", {{"base/", "protos/", "providers/process/", "agent/reconcile/", "render/"}}},
    {"agent/publish/",
     {{"base/", "protos/", "providers/kubernetes/", "providers/ledger/", "qrm/", "config/",
       "agent/reconcile/", "agent/plan/", "agent/allocate/inventory.h",
       "agent/allocate/kubelet_holdings.h"}}},
    {"agent/history/", {{"base/", "protos/", "agent/reconcile/"}}},
    {"examples/", {{"base/", "protos/"}}},
    {"demo/", {{"base/", "protos/", "providers/"}}},
};

const Words kImpure = {"<thread>",   "<mutex>",   "<fstream>", "<filesystem>",
                       "<unistd.h>", "<hwloc.h>", "<grpc",     "::now()"};

// Adds the project's headers that a file includes, directly or through other headers.
void collect_includes(const std::string& path, std::set<std::string>& found) {
  // A generated header is not in the tree.
  const std::string text = read_file(path).value_or("");
  for (const std::string_view line : split(text, '\n')) {
    if (!line.starts_with("#include \"")) continue;
    const std::string header(split(line, '"')[1]);
    if (found.insert(header).second) collect_includes(header, found);
  }
}

TEST_CASE("no include points the wrong way, not even through another header") {
  std::size_t includes = 0;
  for (const auto& [folder, layer] : kLayers) {
    const Words allowed =
        folder == "base/" ? Words{folder} : layer.may_use + kBaseValues + Words{folder, "model/"};
    for (const auto& entry : std::filesystem::recursive_directory_iterator(folder)) {
      if (entry.path().extension() != ".h" && entry.path().extension() != ".cc") continue;
      INFO(entry.path().string());
      std::set<std::string> headers;
      collect_includes(entry.path(), headers);
      includes += headers.size();
      for (const std::string& header : headers) {
        const auto covers = [&](const std::string& prefix) { return header.starts_with(prefix); };
        CHECK_MESSAGE(std::ranges::any_of(allowed, covers), header);
      }
      if (!layer.pure) continue;
      const std::string text = must(read_file(entry.path()));
      for (const std::string& impure : kImpure) CHECK_MESSAGE(!has(text, impure), impure);
    }
  }
  CHECK(includes > 100);
}

}  // namespace
}  // namespace berth::test
