#include "providers/hardware/hardware.h"

#include <doctest/doctest.h>

#include <algorithm>

#include "demo/machine.h"
#include "model/device_index.h"
#include "tests/support/agent.h"

namespace berth::test {
namespace {

const std::string kMachines = "../shared/machines/";

// Packages, NUMA nodes, L3 groups, cores and threads.
std::string counts(const Topology& topology) {
  CpuSet threads;
  for (const CpuSet& core : topology.cores) threads |= core;
  std::string text;
  for (const std::size_t count : {topology.sockets.size(), topology.nodes.size(),
                                  topology.l3_groups.size(), topology.cores.size()}) {
    text += std::to_string(count) + '/';
  }
  return text + std::to_string(threads.size());
}

std::string nodes_of_kind(const Topology& topology, DeviceKind kind) {
  NodeSet nodes;
  for (const Device& device : topology.devices)
    nodes |= device.kind == kind ? device.nodes : NodeSet();
  return nodes.str();
}

Topology from_xml(const std::string& name) {
  return must(load_topology({.xml_file = kMachines + name + ".xml"}));
}

struct Capture {
  explicit Capture(const std::string& name) {
    REQUIRE(
        run({"tar", "xf", kMachines + name, "-C", root.path(), "--strip-components=1"}).status ==
        0);
    topology = must(load_topology({.host_root = root.path()}));
    // A snapshot must show the same machine.
    const std::string file = root.path() + "/exported.xml";
    must(write_file(file, must(export_topology({.host_root = root.path()}))));
    CHECK(must(load_topology({.xml_file = file})) == topology);
  }
  TemporaryDirectory root;
  Topology topology;
};

TEST_SUITE("captures of real machines, from ../shared/machines" *
           doctest::skip(!is_directory(kMachines))) {
  TEST_CASE("every XML capture has the right counts, and no CPU in two nodes") {
    const std::vector<std::tuple<std::string, std::string, int>> machines = {
        {"epyc-turin-4xh200-nvml", "2/8/16/128/256", 4},
        {"epyc-turin-4xh200-pci-only", "2/8/16/128/256", 4},
        {"epyc-genoax-vm", "2/4/24/176/176", 0},
        {"aws-g4dn-metal-8xt4", "2/2/2/48/96", 8},
        {"epyc-trento-8xmi250x", "1/4/8/64/128", 8},
        {"power9-4xv100-gpu-numa", "2/6/20/40/160", 4},
        {"arm-apollo70-smt4", "2/2/2/64/256", 2},
        {"knl-snc4-flat", "1/8/0/68/272", 0},
        {"xeon-24numa", "24/24/24/192/384", 0},
        {"dgx2h-16xv100", "2/2/2/4/4", 16},
        {"aws-p4d-8xa100", "2/2/0/0/0", 8},
        {"aws-p5-8xh100", "2/2/0/0/0", 8}};
    for (const auto& machine : machines) {
      INFO(std::get<0>(machine));
      const Topology topology = from_xml(std::get<0>(machine));
      CHECK(counts(topology) == std::get<1>(machine));
      CHECK(std::ranges::count(topology.devices, DeviceKind::kGpu, &Device::kind) ==
            std::get<2>(machine));
      int sum = 0;
      for (const NumaNode& node : topology.nodes) sum += node.cpus.size();
      CHECK(sum == topology.online.size());
      CHECK(std::ranges::is_sorted(topology.nodes, {}, &NumaNode::id));
    }
  }

  TEST_CASE("Turin: GPUs have nodes and UUIDs, and each has a NIC beside it") {
    const Topology topology = from_xml("epyc-turin-4xh200-nvml");
    CHECK(nodes_of_kind(topology, DeviceKind::kGpu) == "1-2,6-7");
    const Device* gpu =
        DeviceIndex(topology).resolve("GPU-81addb77-2337-6f9f-b0dd-696aa82969d1::1");
    REQUIRE(gpu != nullptr);
    CHECK(gpu->product == "NVIDIA H200");
    CHECK(std::ranges::any_of(topology.devices, [&](const Device& nic) {
      return nic.rdma && topology.distance(*gpu, nic) <= PcieDistance::kSameNode;
    }));
    CHECK(topology.nodes[0].distances.size() == 8);
  }

  TEST_CASE("CPU-less nodes own no CPUs, and ids are sparse") {
    const Topology knl = from_xml("knl-snc4-flat");
    CHECK(knl.nodes_of(knl.online).str() == "0-3");
    CHECK(knl.home_nodes({5}).str() == "1");
    CHECK(knl.nodes[0].distances.empty());
    const Topology power = from_xml("power9-4xv100-gpu-numa");
    CHECK(power.node_ids().str() == "0,8,252-255");
    CHECK(power.nodes_of(power.online).str() == "0,8");
    CHECK(nodes_of_kind(power, DeviceKind::kGpu) == "0,8");
    // The capture does not say which GPU each memory node belongs to, so a GPU keeps them all.
    const auto gpu = std::ranges::find_if(power.devices, &Device::is_nvidia_gpu);
    CHECK(power.gpu_memory_nodes(gpu->pci_address).str() == "252-255");
  }

  TEST_CASE("sysfs: a full PCI tree") {
    const Capture capture("sysfs-xeon-8accel-pci.tar.bz2");
    CHECK(counts(capture.topology) == "2/2/2/16/32");
    CHECK(std::ranges::count(capture.topology.devices, DeviceKind::kGpu, &Device::kind) == 0);
    CHECK(std::ranges::count(capture.topology.devices, DeviceKind::kAccelerator, &Device::kind) ==
          8);
    const Device& nic = *capture.topology.find_device("0000:1a:00.0");
    CHECK(nic.nodes.str() == "0");
    CHECK(capture.topology.distance(nic, *capture.topology.find_device("0000:1b:00.0")) ==
          PcieDistance::kSameSwitch);
    CHECK(capture.topology.distance(nic, *capture.topology.find_device("0000:3d:00.0")) ==
          PcieDistance::kSameNode);
  }

  TEST_CASE("sysfs: hybrid cores") {
    const Topology topology = Capture("sysfs-raptorlake-hybrid.tar.bz2").topology;
    CHECK(counts(topology) == "1/1/1/14/20");
    CHECK(topology.whole_cores({0, 19}).str() == "0-1,19");
  }

  TEST_CASE("sysfs: CPU 0 and node 0 offline") {
    const Topology topology = Capture("sysfs-offline-cpu0-node0.tar.bz2").topology;
    CHECK(counts(topology) == "2/1/2/17/17");
    CHECK(topology.offline.str() == "0-3,21-23");
    CHECK((topology.online - topology.find_node(1)->cpus).size() == 9);
  }

  TEST_CASE("sysfs: taken inside a cpuset") {
    CHECK(counts(Capture("sysfs-opteron-cgroup2.tar.bz2").topology) == "4/8/8/32/32");
  }

  TEST_CASE("sysfs: CPU-less nodes and isolated CPUs, and a reload when a CPU goes offline") {
    const Capture capture("sysfs-xeon-snc2-cpuless-isolcpus.tar.xz");
    CHECK(counts(capture.topology) == "2/8/2/56/112");
    CHECK(capture.topology.isolated->str() == "4-7,60-63");
    CHECK(capture.topology.nodes_of(capture.topology.online).str() == "0-3");

    HardwareProvider provider({.host_root = capture.root.path()});
    const auto first = must(provider.read({}));
    CHECK(must(provider.read({})) == first);
    write_tree(capture.root.path() + "/sys/devices/system/cpu",
               {{"online", "0-110\n"}, {"cpu111/online", "0\n"}});
    CHECK(must(provider.read({}))->offline.str() == "111");
  }
}

TEST_CASE("a wrong path is an error, never the live host") {
  const TemporaryDirectory folder;
  const std::string xml = demo::Machine().hwloc_xml();
  write_tree(folder.path(), {{"empty.xml", ""},
                             {"cut.xml", xml.substr(0, xml.size() / 2)},
                             {"hollow.xml", "<topology version=\"2.0\"></topology>"},
                             {"v3.xml", "<topology version=\"3.0\">\n</topology>\n"},
                             {"odd/sys/devices/system/cpu/uevent", ""}});
  for (const char* name : {"/absent.xml", "/empty.xml", "/cut.xml", "/hollow.xml", ""}) {
    CHECK(has(message_of(load_topology({.xml_file = folder.path() + name}).status()),
              folder.path() + name));
  }
  CHECK(
      has(message_of(load_topology({.xml_file = folder.path() + "/v3.xml"}).status()), "format 3"));
  for (const char* set : {" cpuset=", " complete_cpuset=", " nodeset=", " complete_nodeset="}) {
    std::string maimed = xml;
    for (std::size_t at = 0; (at = maimed.find(set)) != std::string::npos;)
      maimed.insert(at + 1, "x");
    write_tree(folder.path(), {{"maimed.xml", maimed}});
    CHECK_FALSE(load_topology({.xml_file = folder.path() + "/maimed.xml"}).ok());
  }
  CHECK_FALSE(load_topology({.host_root = folder.path()}).ok());
  CHECK_FALSE(load_topology({.host_root = folder.path() + "/odd"}).ok());
}

TEST_CASE("XML with a byte-order mark, a leading comment and CRLF gives the same machine") {
  const TemporaryDirectory folder;
  const std::string xml = demo::Machine().hwloc_xml();
  std::string saved = "\xef\xbb\xbf<?xml version=\"1.0\"?>\r\n<!-- a <licence> -->\r\n";
  for (const char c : xml) saved += c == '\n' ? "\r\n" : std::string(1, c);
  write_tree(folder.path(), {{"clean.xml", xml}, {"saved.xml", saved}});
  CHECK(must(load_topology({.xml_file = folder.path() + "/saved.xml"})) ==
        must(load_topology({.xml_file = folder.path() + "/clean.xml"})));
}

TEST_CASE("an unknown device causes one reload, not one for each read") {
  HardwareProvider provider({.xml_file = "tests/data/nodes/busy/topology.xml"});
  const auto first = must(provider.read({}));
  const auto second = must(provider.read({"0000:99:00.0"}));
  CHECK(second != first);
  CHECK(must(provider.read({"0000:99:00.0"})) == second);
  CHECK(first->nodes[1].memory.at("hugepages-2Mi") == 128 * kMiB);
  CHECK(first->find_device("0000:00:03.0")->nodes.empty());
}

TEST_CASE("free memory is given for the running kernel only") {
  const Topology host = must(load_topology({}));
  CHECK(read_free_memory({}, host).empty() == !exists("/sys/devices/system/node"));
  CHECK(read_free_memory({.xml_file = "other.xml"}, host).empty());
}

}  // namespace
}  // namespace berth::test
