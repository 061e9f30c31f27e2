#include <doctest/doctest.h>
#include <rapidcheck.h>

#include <algorithm>
#include <set>

#include "base/text.h"
#include "base/units.h"
#include "model/cgroup_path.h"
#include "model/device_index.h"
#include "model/id_set.h"
#include "model/quantity.h"

namespace berth {
namespace {

using namespace std::chrono_literals;

TEST_CASE("a CPU set behaves as an ordinary set, and survives its own text") {
  CHECK(rc::check([] {
    const auto ids = rc::gen::container<std::set<int>>(rc::gen::inRange(0, 700));
    const std::set<int> left = *ids;
    const std::set<int> right = *ids;
    CpuSet a;
    CpuSet b;
    for (const int id : left) a.insert(id);
    for (const int id : right) b.insert(id);
    RC_ASSERT(std::ranges::equal(a, left));
    RC_ASSERT(a.size() == std::ssize(left));
    RC_ASSERT(CpuSet::parse(a.str()).value() == a);
    for (int id = -1; id < 720; ++id) {
      RC_ASSERT((a | b).contains(id) == (left.contains(id) || right.contains(id)));
      RC_ASSERT((a & b).contains(id) == (left.contains(id) && right.contains(id)));
      RC_ASSERT((a - b).contains(id) == (left.contains(id) && !right.contains(id)));
    }
    const int low = *rc::gen::inRange(0, 300);
    const CpuSet range = CpuSet::range(low, low + a.size());
    RC_ASSERT(range.first() == low && range.size() == a.size() + 1 &&
              range.contains(low + a.size()));
    RC_ASSERT(a.intersects(b) == !(a & b).empty());
    RC_ASSERT(a.includes(b) == (b - a).empty());
    RC_ASSERT(((a | b) - b) == (a - b));
  }));
}

TEST_CASE("printable text is stable, and has no control character") {
  CHECK(rc::check([](const std::string& raw) {
    const std::string clean = printable(raw);
    RC_ASSERT(printable(clean) == clean);
    RC_ASSERT(std::ranges::none_of(clean, [](unsigned char c) { return c < 0x20 || c == 0x7f; }));
  }));
  CHECK(printable("caf\xc3\xa9 \x1b[2J\xc2\x9b\xff\n") == "caf\xc3\xa9 ?[2J????");
}

TEST_CASE("CPU lists") {
  CHECK(CpuSet::parse(" 8, 0-3,2\n")->str() == "0-3,8");
  CHECK(CpuSet::parse("\n")->empty());
  for (const char* bad : {"3-1", "a", "1,,2", "-1", "1-", "0-99999999", "1 2", "1.0"}) {
    CAPTURE(bad);
    CHECK_FALSE(CpuSet::parse(bad).ok());
  }
}

TEST_CASE("every spelling of a quantity") {
  for (const auto& [text, milli] :
       std::vector<std::pair<std::string, std::uint64_t>>{{"2", 2000},
                                                          {"+2.", 2000},
                                                          {".5", 500},
                                                          {"500m", 500},
                                                          {"0.0001", 1},
                                                          {"1n", 1},
                                                          {"1500u", 2},
                                                          {"-0", 0},
                                                          {"1k", 1'000'000},
                                                          {"129e6", 129'000'000'000},
                                                          {"1E+3", 1'000'000},
                                                          {"12E-1", 1200},
                                                          {"1.5Gi", 1536 * kMiB * 1000},
                                                          {"0.1Ki", 102'400},
                                                          {"1.00000000000000000000000001", 1001},
                                                          {"0.0009765625Ei", kGiB * kMiB * 1000},
                                                          {"0e999", 0}}) {
    CAPTURE(text);
    const Quantity quantity = Quantity::parse(text).value();
    CHECK(quantity.milli() == milli);
    CHECK(Quantity::parse(quantity.str()).value() == quantity);
  }
  for (const char* bad : {"", ".", "Mi", "1K", "1GB", "1 Gi", "1.2.3", "1e", "1e1.5", "0x10", "-1m",
                          "1E", "1e99", "1e3Ki"})
    CHECK_MESSAGE(!Quantity::parse(bad).ok(), bad);
}

TEST_CASE("sizes and durations") {
  CHECK(*parse_bytes("64Mi") == 64 * kMiB);
  CHECK(*parse_bytes("64 MiB") == 64 * kMiB);
  CHECK(*parse_bytes("17.8M") == 17'800'000);
  for (const char* bad : {"", "Mi", "-1", "1X", "1e30", "nan"}) CHECK_FALSE(parse_bytes(bad).ok());
  CHECK(format_bytes(2390876160) == "2.2Gi");
  CHECK(format_bytes(384 * kMiB) == "384Mi");
  CHECK(hugepage_resource(kGiB) == "hugepages-1Gi");
  CHECK(hugepage_resource(64 * kKiB) == "hugepages-64Ki");
  CHECK(*parse_duration("1m30s") == 90s);
  for (const char* bad : {"5", "-1s", "soon"}) CHECK_FALSE(parse_duration(bad).ok());
}

TEST_CASE("cgroup paths of both drivers and both runtimes") {
  CHECK(expand_cgroups_path("kubepods-burstable-poda_b.slice:crio:c1") ==
        "/kubepods.slice/kubepods-burstable.slice/kubepods-burstable-poda_b.slice/crio-c1.scope");
  CHECK(expand_cgroups_path("/kubepods/poda-b/c1") == "/kubepods/poda-b/c1");
  CHECK(expand_cgroups_path("/kubepods/../../etc").empty());

  const std::vector<std::pair<std::string, CgroupOwner>> cases = {
      {"/kubepods/poda-b/c1", {"a-b", "Guaranteed", "c1"}},
      {"/kubepods/besteffort/poda-b/crio-c1/container", {"a-b", "BestEffort", "c1"}},
      {"/kubepods.slice/kubepods-poda_b.slice/cri-containerd-c1.scope",
       {"a-b", "Guaranteed", "c1"}},
      {"/kubepods.slice/kubepods-poda_b.slice/crio-conmon-c1.scope", {"a-b", "Guaranteed", ""}},
      {"/kubelet.slice/kubelet-kubepods.slice/kubelet-kubepods-burstable.slice/"
       "kubelet-kubepods-burstable-poda_b.slice/crio-c1.scope",
       {"a-b", "Burstable", "c1"}},
      {"/../../../burstable/pod" + std::string(32, 'a') + "/c1",
       {std::string(32, 'a'), "Burstable", "c1"}},
      {"/kubepods/poda-b/c1/kubepods/podforged/c2", {"a-b", "Guaranteed", "c1"}},
  };
  for (const auto& test : cases) CHECK_MESSAGE(cgroup_owner(test.first) == test.second, test.first);
  CHECK_FALSE(cgroup_owner("/system.slice/kubelet.service"));
  CHECK_FALSE(cgroup_owner("/../../../podruntime/kubelet"));
  CHECK_FALSE(cgroup_owner("/../../system.slice/podman.service"));
}

TEST_CASE("every plugin's spelling of a device resolves") {
  const std::string uuid = "GPU-81addb77-2337-6f9f-b0dd-696aa82969d1";
  const Topology topology{
      .devices = {{.pci_address = "0000:18:02.4", .names = {"mlx5_core.sf.1", "0"}},
                  {.pci_address = "0000:4a:00.0",
                   .names = {"card1", "nvidia3"},
                   .gpu = {.uuid = uuid, .mig_devices = {{.uuid = "MIG-1234"}}}}}};
  const DeviceIndex index(topology);
  for (const std::string& id : std::vector<std::string>{
           uuid, uuid + "::3", uuid + "-12", "MIG-" + uuid + "/1/0", "MIG-1234", "MIG-1234::2",
           "nvidia3", "nvidia3/vgpu0", "nvidia3/gi1/vgpu0", "card1-7", "0000:4A:00.0", "4a:00.0",
           "00000000:4A:00.0", "nvidia.com/gpu=" + uuid}) {
    CHECK_MESSAGE(index.resolve(id) == &topology.devices[1], id);
    CHECK_MESSAGE(names_hardware(id), id);
  }
  CHECK(index.resolve("mlx5_core.sf.1") == topology.devices.data());
  for (const char* id : {"0", "", "all", "nvidia30", "card10-1", "MIG-9999", "amdgpu_xcp_1",
                         "0000:18:02.5", "nvidia.com/gpu=0"}) {
    CHECK_MESSAGE(index.resolve(id) == nullptr, id);
  }
  CHECK_FALSE(names_hardware("0"));
  CHECK_FALSE(names_hardware("token-0"));
}

}  // namespace
}  // namespace berth
