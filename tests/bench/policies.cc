#include "agent/daemon/sources.h"
#include "agent/plan/manifest/manifests.h"
#include "agent/plan/plan.h"
#include "agent/reconcile/reconciler.h"
#include "protos/pod_request.h"
#include "providers/hardware/hardware.h"
#include "providers/snapshot/snapshot.h"
#include "qrm/kubelet_first.h"
#include "qrm/preference.h"
#include "tests/bench/report.h"
#include "tests/support/admission_cases.h"
#include "tests/support/machines.h"

namespace berth::test {
namespace {

// The whole of a plan on the agent's view: the engine is built anew each time.
void time_cases() {
  fmt::print("The kubelet's timing cases, median of 101 plans\n");
  for (const nlohmann::json& one : read_cases(kSharedCases + "timing-cases.jsonl")) {
    const TemporaryDirectory folder;
    write_case(one, kSharedCases, folder.path());
    std::vector<std::string> problems;
    const NodeState node =
        reconcile_once(must(read_snapshot(must(SnapshotFiles::open(folder.path())),
                                          snapshot_files(), {}, problems)),
                       {}, Clock::now());
    const Manifests manifests = must(read_manifests({{"pods", one.at("pods").dump()}}));
    v1::PlanRequest request;
    *request.add_pods() = manifests.pods.at(0);
    const Config config = default_config();
    std::vector<Duration> samples(101);
    for (Duration& sample : samples) {
      sample = timed([&] {
        if (!must(make_plan(node, request, config, nullptr)).pods(0).admitted())
          throw std::runtime_error("the pod was refused");
      });
    }
    report(one.at("id").get<std::string>(), milliseconds(percentile(samples, 0.5)), "ms", 1);
  }
}

void time_preference() {
  const auto topology = std::make_shared<const Topology>(
      must(load_topology({.xml_file = kSharedMachines + "dgx2h-16xv100.xml"})));
  const qrm::Inventory inventory = whole_inventory(*topology);
  std::vector<Duration> samples(1000);
  for (Duration& sample : samples) {
    sample = timed([&] {
      const qrm::Machine machine = must(qrm::Machine::make(topology, inventory));
      qrm::DeviceRequest request{.count = 8};
      for (const auto& unit : machine.resource(kGpu).units) request.available.push_back(&unit);
      if (qrm::prefer_devices(machine, {}, request, Preference::kClosest).size() != 8)
        throw std::runtime_error("too few GPUs were preferred");
    });
  }
  fmt::print("The device plugin's choice, with the machine built anew\n");
  report("8 of a DGX-2's 16 GPUs: median", milliseconds(percentile(samples, 0.5)), "ms");
  report("8 of a DGX-2's 16 GPUs: p99", milliseconds(percentile(samples, 0.99)), "ms", 1);
}

struct Arrival {
  PodSpec pod;
  int leaves = 0;
};

// `size` is a node's threads. The pods live long enough to ask for about all that the machine has.
std::vector<Arrival> churn(int size, int nodes, int widest, int count, Dice& dice) {
  std::vector<Arrival> arrivals;
  for (int i = 0; i < count; ++i) {
    const int kind = dice.roll(1, 100);
    const int gpus = (kind > 60 ? 1 : 0) + (kind > 90 ? 1 : 0);
    const int span = dice.chance(10) ? dice.roll(1, widest) : 1;
    const int cpus =
        span > 1 ? (size * (span - 1)) + 2 : 2 * dice.roll(1, size / 4) * std::max(1, gpus);
    arrivals.push_back(
        {make_pod("p" + std::to_string(i), fmt::format("cpu={} memory={}Gi gpu={} nic={}", cpus,
                                                       dice.roll(1, 4) * span, gpus, gpus)),
         i + dice.roll(1, widest > 1 ? 4 * nodes : 6 * nodes)});
  }
  return arrivals;
}

using Admit = std::function<qrm::Decision(const PodSpec&, qrm::State&)>;

Admit admit_by(qrm::Engine engine) {
  return [engine = std::move(engine)](const PodSpec& pod, qrm::State& state) {
    return engine.admit(pod, state);
  };
}

// Calls visit(pod, decision, time taken) for each arrival.
template <typename Visit>
void play(const Admit& admit, const std::vector<Arrival>& arrivals, const Visit& visit) {
  qrm::State state;
  std::multimap<int, std::string> staying;
  for (int now = 0; now < std::ssize(arrivals); ++now) {
    for (; !staying.empty() && staying.begin()->first <= now; staying.erase(staying.begin()))
      qrm::Engine::release(staying.begin()->second, state);
    qrm::Decision decision;
    const Duration taken = timed([&] { decision = admit(arrivals[now].pod, state); });
    if (decision.admitted) staying.emplace(arrivals[now].leaves, arrivals[now].pod.ref.uid);
    visit(arrivals[now].pod, decision, taken);
  }
}

void time_fragmented() {
  const qrm::OptionValues kubelet = {{"memory_policy", "Static"},
                                     {"prefer_closest_numa_nodes", "true"}};
  for (const Shape& shape : {Shape{.sockets = 24, .cores_per_l3 = 8},
                             Shape{.sockets = 2, .nodes_per_socket = 17, .cores_per_l3 = 8}}) {
    const int nodes = shape.sockets * shape.nodes_per_socket;
    fmt::print("{} NUMA nodes under churn, 5,000 pods of up to 6 nodes\n", nodes);
    Dice dice(1);
    const std::vector<Arrival> arrivals = churn(16, nodes, 6, 5000, dice);
    for (const std::string name : {"best-effort", "restricted", "closest"}) {
      qrm::Section section{.policy = "closest"};
      if (name != "closest")
        (section = {.policy = "static", .options = kubelet}).options["topology_policy"] = name;
      std::vector<Duration> samples;
      int unproven = 0;
      play(admit_by(make_engine(make_topology(shape), section, 4)), arrivals,
           [&](const PodSpec&, const qrm::Decision& decision, Duration taken) {
             samples.push_back(taken);
             unproven += decision.proven ? 0 : 1;
           });
      report(name + ": p99", milliseconds(percentile(samples, 0.99)), "ms", 5);
      report(name + ": slowest", milliseconds(percentile(samples, 1)), "ms");
      report(name + ": hit the work limit", 100.0 * unproven / 5000, "%");
    }
  }
}

// Returns the percentage of all pods that were admitted on as few nodes as they could have on the
// empty machine, where `ideal` places them.
double judge(const std::string& label, const Admit& admit, const qrm::Engine& ideal,
             const std::vector<Arrival>& arrivals) {
  const qrm::Machine& machine = ideal.machine();
  const Topology& topology = *machine.topology;
  int admitted = 0;
  int aligned = 0;
  int l3_groups = 0;
  int gpus = 0;
  int distance = 0;
  play(admit, arrivals, [&](const PodSpec& pod, const qrm::Decision& decision, Duration) {
    if (!decision.admitted) return;
    const Allocation& allocation = decision.allocations[0];
    qrm::State empty;
    ++admitted;
    aligned += footprint(topology, allocation).size() <=
                       footprint(topology, ideal.admit(pod, empty).allocations.at(0)).size()
                   ? 1
                   : 0;
    l3_groups += l3_groups_of(topology, allocation.cpus);
    const auto site = [&](const AllocatedDevice& device) {
      return machine.find_unit(device.ref.resource, device.ref.id)->site;
    };
    for (const AllocatedDevice& gpu : allocation.devices) {
      if (gpu.ref.resource != kGpu) continue;
      int nearest = static_cast<int>(PcieDistance::kAcrossSockets);
      for (const AllocatedDevice& nic : allocation.devices) {
        if (nic.ref.resource == kNic)
          nearest = std::min(nearest, machine.pcie_distance[site(gpu)][site(nic)]);
      }
      ++gpus;
      distance += nearest;
    }
  });
  const auto all = static_cast<double>(arrivals.size());
  fmt::print("  {:28}{:8.1f}%{:8.1f}%{:11.2f}{:12.2f}\n", label, 100 * aligned / all,
             100 - (100 * admitted / all), 1.0 * l3_groups / admitted, 1.0 * distance / gpus);
  return 100 * aligned / all;
}

// The kubelet admits each pod and chooses its devices, and then `berth` places it. If the kubelet
// is steered, each pod requests a token for each of its CPUs.
Admit admit_behind(const qrm::Section& kubelet, const qrm::Engine& berth, bool is_steered) {
  const std::string resource = is_steered ? "berth.dev/cpu" : "";
  const std::shared_ptr<const Topology>& topology = berth.machine().topology;
  return [=, first = must(qrm::KubeletFirst::make(kubelet, topology, whole_inventory(*topology, 8),
                                                  resource))](PodSpec pod, qrm::State& state) {
    ContainerSpec& container = pod.containers.front();
    if (is_steered) container.limits[resource] = container.request(kCpuResource);
    return first.plan(berth, pod, state, nullptr);
  };
}

void compare_quality() {
  for (const char* name :
       {"epyc-turin-4xh200-nvml", "epyc-trento-8xmi250x", "aws-g4dn-metal-8xt4"}) {
    Topology topology = must(load_topology({.xml_file = kSharedMachines + name + ".xml"}));
    // Where there are RDMA NICs, the others are for management.
    if (std::ranges::any_of(topology.devices, &Device::rdma))
      std::erase_if(topology.devices, [](const Device& device) {
        return device.kind == DeviceKind::kNic && !device.rdma;
      });
    Dice dice(7);
    const std::vector<Arrival> arrivals = churn(
        topology.nodes[0].cpus.size(), static_cast<int>(topology.nodes.size()), 1, 100'000, dice);
    fmt::print("{}, 100,000 pods\n  {:28}{:>9}{:>9}{:>11}{:>12}\n", name, "", "aligned", "refused",
               "L3 groups", "GPU to NIC");
    const qrm::Engine closest = make_engine(topology, {.policy = "closest"}, 8);
    for (const std::string policy : {"best-effort", "single-numa-node"}) {
      const qrm::Section kubelet{
          .policy = "static",
          .options = {{"full_pcpus_only", "true"}, {"topology_policy", policy}}};
      // The rule with which Berth is as strict as that kubelet.
      qrm::Section section{.policy = "closest"};
      if (policy == "single-numa-node")
        section.rules = {{.treatment = {.align = qrm::Align::kNuma}}};
      const qrm::Engine berth = make_engine(topology, section, 8);
      const double theirs = judge(policy + ", static", admit_by(make_engine(topology, kubelet, 8)),
                                  closest, arrivals);
      judge(policy + ", unsteered", admit_behind(kubelet, berth, false), closest, arrivals);
      const double ours =
          judge(policy + ", steered", admit_behind(kubelet, berth, true), closest, arrivals);
      fmt::print("  target, steered within a point: {}\n", ours >= theirs - 1 ? "met" : "MISSED");
    }
  }
}

}  // namespace

void measure_policies() {
  time_fragmented();
  if (!is_directory(kSharedCases)) {
    fmt::print("skipped: the timing cases and the real machines, which need ../shared\n");
    return;
  }
  time_cases();
  time_preference();
  compare_quality();
}

}  // namespace berth::test
