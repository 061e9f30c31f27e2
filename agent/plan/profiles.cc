#include "agent/plan/profiles.h"

#include <fmt/format.h>

#include <algorithm>

#include "agent/allocate/inventory.h"
#include "agent/allocate/kubelet_holdings.h"
#include "agent/plan/in_force.h"
#include "base/status.h"
#include "base/text.h"
#include "model/dra_drivers.h"
#include "model/workload.h"
#include "protos/profile_messages.h"

namespace berth {
namespace {

constexpr Duration kLongestJudging = std::chrono::seconds(8);

// Treats each GPU of the node as one whole device, and records which pod has any part of it.
class GpuAvailability {
 public:
  GpuAvailability(const NodeView& view, const KubeletState& kubelet) {
    for (const Device& device : view.topology->devices) {
      if (device.kind == DeviceKind::kGpu)
        gpus_[device.pci_address] = {.resource = std::string(qrm::kWholeGpu),
                                     .id = device.pci_address,
                                     .plugin_nodes = {device.nodes.begin(), device.nodes.end()},
                                     .nodes = device.nodes,
                                     .pci_address = device.pci_address};
    }
    // The kubelet's List leaves out devices that only an init container has.
    std::set<std::pair<std::string, std::string>> held;
    for (const AllocatedDevice& device : checkpointed_devices(view, kubelet))
      held.emplace(device.ref.resource, device.ref.id);
    for (const DeviceRef& device : view.allocatable_devices) {
      const bool taken = !device.pci_address.empty() && held.contains({device.resource, device.id});
      see(device, taken ? "an init container" : "");
    }
    for (const DeviceRef& device : view.dra_devices) {
      // A driver publishes the partitions that it could make, whether or not it has.
      if (device.healthy && !is_partition(device)) see(device, "");
    }
    // Allocated GPUs do not show that the others are advertised: their plugin may be restarting.
    const bool any_offered = !offered_.empty();
    for_each_container(view, [&](const PodView& pod, const ContainerView& container) {
      for (const DeviceRef& device : container.devices) see(device, pod.ref.str());
    });
    for (const auto& [holder, device] : unresolved_) guess(*device, holder);
    if (!any_offered && caveat_.empty()) caveat_ = kNotOffered;
    if (!any_offered && has_unresolved_slices_)
      doubt_ =
          "The node's GPUs are offered as MIG slices, and which are split is unknown; switch nvml "
          "on.";
    for (const auto& [address, offer] : gpus_) {
      const GpuDetails& details = view.topology->find_device(address)->gpu;
      qrm::GpuUse& use = uses_[address];
      if (!any_offered) use.resource.clear();
      if (any_offered && !offered_.contains(address)) use.obstacle = "is not offered";
      if (split_.contains(address)) use.obstacle = "is split by MIG";
      if (!details.split_by.empty()) use.obstacle = "is split by " + details.split_by;
      if (details.health == Health::kUnhealthy) use.obstacle = "is unhealthy";
    }
  }

  [[nodiscard]] std::vector<DeviceRef> offers() const {
    std::vector<DeviceRef> list;
    list.reserve(gpus_.size());
    for (const auto& [address, offer] : gpus_) list.push_back(offer);
    return list;
  }
  [[nodiscard]] const std::map<std::string, qrm::GpuUse>& uses() const { return uses_; }
  [[nodiscard]] const std::string& caveat() const { return caveat_; }
  // Why a GPU that looks free and whole may not be. Empty if there is no such doubt.
  [[nodiscard]] const std::string& doubt() const { return doubt_; }

 private:
  void see(const DeviceRef& device, const std::string& holder) {
    const auto gpu = gpus_.find(device.pci_address);
    const bool is_slice = is_partition(device);
    if (gpu == gpus_.end()) {
      // As gpu.nvidia.com, gpu.amd.com and gpu.intel.com are named.
      const bool is_claimed_gpu = device.claim && device.resource.starts_with("gpu.");
      if (!(is_gpu_resource(device.resource) || is_claimed_gpu) || !device.pci_address.empty())
        return;
      caveat_ = "The plugin's ids do not say which GPU is which, so the free ones are a guess.";
      if (is_claimed_gpu)
        doubt_ = "A DRA driver has given out GPUs, and their names do not say which.";
      has_unresolved_slices_ = has_unresolved_slices_ || is_slice;
      if (!holder.empty() && !is_slice) unresolved_.emplace_back(holder, &device);
      return;
    }
    if (is_slice) split_.insert(device.pci_address);
    qrm::GpuUse& use = uses_[device.pci_address];
    if (!holder.empty()) use.holder = holder;
    // One claim does not show what else its driver offers.
    if (device.claim) return;
    offered_.insert(device.pci_address);
    use.resource = device.resource;
    if (!device.from_dra) gpu->second.plugin_nodes = device.plugin_nodes;
  }

  // The id names no known GPU, so assume that it takes a free GPU on the same NUMA node.
  void guess(const DeviceRef& device, const std::string& holder) {
    const auto gpu = std::ranges::find_if(gpus_, [&](const auto& entry) {
      const NodeSet& nodes = entry.second.nodes;
      return uses_[entry.first].holder.empty() &&
             (device.nodes.empty() || nodes.empty() || nodes.intersects(device.nodes));
    });
    if (gpu != gpus_.end()) uses_[gpu->first].holder = holder;
  }

  std::map<std::string, DeviceRef> gpus_;  // By PCI address, as are the next three.
  std::map<std::string, qrm::GpuUse> uses_;
  std::set<std::string> offered_;
  std::set<std::string> split_;
  std::vector<std::pair<std::string, const DeviceRef*>> unresolved_;  // With their holders.
  bool has_unresolved_slices_ = false;
  std::string caveat_;
  std::string doubt_;
};

bool knows_links(const NodeState& node) {
  return node.readings.nvml ||
         std::ranges::any_of(node.view->topology->devices, [](const Device& device) {
           return !device.gpu.nvlinks.empty() || !device.gpu.link_speeds.empty() ||
                  !device.gpu.xgmi_hive.empty();
         });
}

}  // namespace

absl::StatusOr<std::vector<qrm::ProfileVerdict>> judge_profiles(
    const std::vector<Profile>& profiles, const NodeState& node, const Config& config) {
  ASSIGN_OR_RETURN(PolicyInForce policy, policy_in_force(node, config));
  const GpuAvailability availability(*node.view, node.readings.kubelet->state);
  qrm::Inventory inventory = inventory_without_devices(*node.view, policy.kubelet);
  inventory.devices = availability.offers();
  // A profile names no pod for a rule to match, and no amount of the host's memory.
  policy.section.rules.clear();
  policy.section.options.erase("memory_policy");
  ASSIGN_OR_RETURN(const qrm::Engine engine,
                   qrm::Engine::make(policy.section, node.view->topology, inventory));
  const qrm::State state = holdings(node, engine.machine());
  const qrm::GpuNode gpus{.engine = engine,
                          .state = state,
                          .uses = availability.uses(),
                          .knows_links = knows_links(node)};

  const TimePoint deadline = Clock::now() + kLongestJudging;
  std::vector<qrm::ProfileVerdict> verdicts;
  for (const Profile& profile : profiles) {
    if (Clock::now() > deadline)
      return absl::DeadlineExceededError("the profiles take too long to judge; give fewer");
    auto verdict = qrm::judge_profile(profile, gpus);
    if (!verdict.ok()) return with_context(verdict.status(), excerpt(profile.name));
    if (verdict->answer == qrm::CanRun::kNow) verdict->reason = availability.caveat();
    if (verdict->answer == qrm::CanRun::kNow && !availability.doubt().empty())
      *verdict = {
          .name = profile.name, .answer = qrm::CanRun::kUnknown, .reason = availability.doubt()};
    verdicts.push_back(*std::move(verdict));
  }
  return verdicts;
}

absl::StatusOr<v1::ProfilesResponse> check_profiles(const NodeState& node,
                                                    const v1::ProfilesRequest& request,
                                                    const Config& config) {
  if (request.profiles_size() > static_cast<int>(kMostProfiles))
    return absl::InvalidArgumentError(fmt::format("more than {} profiles", kMostProfiles));
  std::vector<Profile> profiles =
      request.profiles().empty() ? config.profiles : std::vector<Profile>();
  for (const v1::Profile& message : request.profiles()) {
    auto profile = to_profile(message);
    if (!profile.ok()) return with_context(profile.status(), excerpt(message.name()));
    profiles.push_back(*std::move(profile));
  }
  if (profiles.empty())
    return absl::InvalidArgumentError("the config has no profiles; name a file of them");
  ASSIGN_OR_RETURN(const auto verdicts, judge_profiles(profiles, node, config));
  v1::ProfilesResponse response;
  for (std::size_t i = 0; i < verdicts.size(); ++i) {
    v1::ProfileVerdict& message = *response.add_profiles();
    message.set_name(printable(profiles[i].name));
    message.set_description(printable(profiles[i].description));
    message.set_verdict(std::string(name_of(verdicts[i].answer)));
    message.mutable_gpus()->Add(verdicts[i].gpus.begin(), verdicts[i].gpus.end());
    message.set_reason(printable(verdicts[i].reason));
  }
  return response;
}

v1::ProfilesResponse CachedProfileVerdicts::on(const NodeState& node,
                                               const std::shared_ptr<const Config>& config) {
  if (revision_ != node.view->revision || config_ != config || node_labels_ != node.node_labels) {
    node_labels_ = node.node_labels;
    revision_ = node.view->revision;
    config_ = config;
    verdicts_ = check_profiles(node, {}, *config).value_or(v1::ProfilesResponse());
  }
  return verdicts_;
}

}  // namespace berth
