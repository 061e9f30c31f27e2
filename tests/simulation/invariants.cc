#include "tests/simulation/invariants.h"

#include <fmt/format.h>
#include <xxhash.h>

#include <algorithm>

#include "agent/publish/topology_content.h"
#include "agent/reconcile/view_change.h"
#include "agent/serve/pod_replies.h"
#include "tests/support/agent.h"

namespace berth::test {
namespace {

void require(bool holds, std::string_view what, std::string_view subject = "") {
  if (!holds) throw std::runtime_error(fmt::format("it is not true that {} {}", what, subject));
}

bool has_finding(const NodeView& view, std::string_view kind, const std::string& pod) {
  return std::ranges::any_of(view.findings, [&](const Finding& finding) {
    return finding.kind == kind && finding.subject.pod.name == pod;
  });
}

}  // namespace

void Invariants::agent_restarted(bool with_ledger) {
  last_.reset();
  watched_.clear();
  ledger_version_.reset();
  if (!with_ledger) given_.clear();
}

void Invariants::check_released() {
  for (const auto& [name, pod] : world_->pods)
    require(pod.is_finished() || pod.cgroup.cpus == world_->topology->online,
            "a release gives all CPUs back to", name);
  ledger_version_.reset();
  given_.clear();
}

void Invariants::check_view(const std::shared_ptr<const NodeView>& view, bool after_lies) {
  if (view == last_) return;
  const auto before = last_ ? last_ : std::make_shared<const NodeView>();
  last_ = view;
  require(view->revision > before->revision, "a new view has a higher revision");

  for_each_changed_name(*before, *view, [&](auto was, auto is) {
    watched_.erase((was.empty() ? is : was).front().ref.name);
    for (const PodView& pod : is) watched_.emplace(pod.ref.name, pod);
  });
  require(std::ranges::equal(watched_, view->pods, {},
                             [](const auto& entry) -> const PodView& { return entry.second; }),
          "the changes add up to the view");

  const std::string reply = list_reply(*view);
  trace_ = XXH3_64bits_withSeed(reply.data(), reply.size(), trace_ + view->findings.size());
  podresources::ListPodResourcesResponse list;
  require(list.ParseFromString(reply) &&
              list.pod_resources_size() == std::ranges::count(view->pods, true, &PodView::listed),
          "List has the listed pods");
  require(view->kubelet.known || list.pod_resources().empty(),
          "nothing is listed while the kubelet is unknown");
  for (const NumaResource& row : view->resources)
    require(!row.assigned || !row.capacity || row.assigned <= row.capacity || after_lies,
            "no more is assigned than there is of", row.resource);
  if (!view->kubelet.settling || after_lies) return;
  for (const PodView& pod : before->pods) {
    const auto real = world_->pods.find(pod.ref.name);
    if (pod.listed && real != world_->pods.end() && !real->second.is_finished() &&
        real->second.uid == pod.ref.uid)
      require(find_listed(*view, "ns", pod.ref.name) != nullptr, "a settling kubelet does not lose",
              pod.ref.name);
  }
}

void Invariants::check_placements(const allocate::Ledger& ledger) {
  if (std::exchange(ledger_version_, ledger.version()) == ledger.version()) return;
  const PlacementReading reading = ledger.to_save();
  CpuSet held;
  std::map<std::string, CpuSet> given;
  for (const Placement& placed : reading.placements) {
    const CpuSet cpus = placed.allocation.held_cpus();
    require(!cpus.intersects(held | world_->reserved), "neither held nor reserved CPUs go to",
            placed.allocation.owner.pod.name);
    held |= cpus;
    if (!cpus.empty()) given[placed.allocation.owner.id] = placed.allocation.cpus;
  }
  for (const auto& [name, cpus] : ledger.pools())
    require(!cpus.empty() && !cpus.intersects(held),
            "there are only shared CPUs, and some, in the pool", name);
  for (const auto& [name, pod] : world_->pods) {
    const auto had = given_.find(pod.container_id);
    if (had != given_.end() && !pod.is_finished())
      require(given.contains(pod.container_id) && given[pod.container_id] == had->second,
              "CPUs stay with", name);
  }
  given_ = std::move(given);
}

void Invariants::check_pod(const TruePod& pod, const NodeView& view) const {
  const PodView* seen = find_listed(view, "ns", pod.name);
  require(
      seen != nullptr && seen->ref.uid == pod.uid && seen->containers.at(0).id == pod.container_id,
      "the view has", pod.name);
  const ContainerView& container = seen->containers[0];
  require(container.devices.size() == (pod.gpu.empty() ? 0 : 1), "the view has the devices of",
          pod.name);
  if (world_->kubelet_pins) {
    require(container.cpus == pod.promised, "the view has the CPUs of", pod.name);
    require(has_finding(view, "cpuset_drift", pod.name) ==
                (!pod.promised.empty() && pod.cgroup.cpus != pod.promised),
            "drift is reported if and only if there is some, for", pod.name);
    return;
  }
  if (pod.is_guaranteed() && !has_finding(view, "placement_failed", pod.name))
    require(container.cpus == pod.cgroup.cpus && container.cpus.size() >= pod.milli / 1000,
            "there are CPUs of its own for", pod.name);
  for (const PodView& other : view.pods)
    require(
        &other == seen || !other.is_active() || !other.exclusive_cpus().intersects(pod.cgroup.cpus),
        "another's CPUs are closed to", pod.name);
}

CpuTally Invariants::check_against_truth(const NodeState& node) const {
  const NodeView& view = *node.view;
  require(node.is_settled(), "the agent has recovered");
  std::ptrdiff_t live = 0;
  for (const auto& [name, pod] : world_->pods) {
    if (pod.is_finished()) continue;
    ++live;
    check_pod(pod, view);
  }
  require(std::ranges::count_if(view.pods, &PodView::is_active) == live,
          "no pod that has gone counts");
  require(!node.readings.placement || std::ssize(node.readings.placement->placements) == live,
          "no pod that has gone has a place");
  for (const Finding& finding : view.findings)
    require(finding.severity != Severity::kError || finding.kind == "cpuset_drift" ||
                finding.kind == "placement_failed" || finding.kind == "numa_misaligned",
            "there is no false alarm of kind", finding.kind);

  CpuSet held;
  for (const PodView& pod : view.pods) held |= pod.is_active() ? pod.exclusive_cpus() : CpuSet();
  if (node.readings.placement) {
    for (const Placement& placed : node.readings.placement->placements)
      held |= placed.allocation.held_cpus();
  }
  const CpuSet free = world_->topology->online - world_->reserved - held;
  int published = 0;
  for (const nlohmann::json content = must(publish::topology_content(node, default_config()));
       const auto& zone : content.at("zones"))
    published += std::stoi(zone.at("resources").at(0).at("available").get<std::string>());
  require(world_->kubelet_pins ? published == free.size() : published <= free.size(),
          "only free CPUs are published");
  return {.held = held.size(), .published = published};
}

}  // namespace berth::test
