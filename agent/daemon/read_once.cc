#include "agent/daemon/read_once.h"

#include <future>
#include <thread>

#include "agent/daemon/node_inspector.h"
#include "base/backoff.h"
#include "providers/ledger/ledger.h"

namespace berth {
namespace {

using namespace std::chrono_literals;

Observation observe_in_time(const SourceSpec& spec, const SourceReader& reader,
                            const Config& config, const std::shared_ptr<const NodeView>& view) {
  const TimePoint began = Clock::now();
  std::packaged_task<Observation()> task([=, spec = &spec] {
    return observe(*spec, reader, {.config = config, .view = *view}, began);
  });
  std::future<Observation> result = task.get_future();
  std::thread thread(std::move(task));
  const Duration limit = spec.timing(config).one_shot_limit;
  if (result.wait_for(limit) == std::future_status::ready) {
    thread.join();
    return result.get();
  }
  thread.detach();
  return {.source = spec.source,
          .began = began,
          .status = absl::DeadlineExceededError("no answer within " + format_duration(limit))};
}

// Without a runtime, only its cgroup tells a pinned container from a later one of the same name.
std::vector<Placement> still_there(std::vector<Placement> placements, const Config& config) {
  allocate::InspectNode request;
  for (const Placement& placed : placements) request.cgroups_to_find.push_back(placed.cgroup);
  const allocate::NodeInspected inspected =
      NodeInspector(HostRoot(config.host_root)).inspect(request, config.kubelet_socket);
  std::erase_if(placements, [&](const Placement& placed) {
    return inspected.missing_cgroups.contains(placed.cgroup);
  });
  return placements;
}

}  // namespace

absl::StatusOr<NodeState> read_once(const Config& config, ReadScope scope,
                                    std::optional<bool> is_enforced) {
  Reconciler reconciler(
      {.report = config.report_settings(), .max_staleness = 24h, .report_at_once = true});
  for (const SourceSpec& spec : all_sources()) {
    if (spec.scope > scope || spec.make_reader == nullptr || !spec.enabled(config)) continue;
    const SourceReader reader = spec.make_reader(config);
    const auto view = reconciler.state(Clock::now()).view;
    Observation observation = observe_in_time(spec, reader, config, view);
    // The kubelet's rate limit is shared with all its clients, and refills in a tenth of a second.
    for (int tries = 1; tries < 4 && absl::IsResourceExhausted(observation.status); ++tries) {
      std::this_thread::sleep_for(Backoff{200ms, 600ms}.after(tries));
      observation = observe_in_time(spec, reader, config, view);
    }
    if (spec.source == Source::kHardware && !observation.status.ok()) return observation.status;
    observation.valid_for = 24h;
    reconciler.step(observation, Clock::now());
  }
  // Containers stay pinned after the agent stops, so its ledger (checkpoint) still applies.
  if (auto ledger = scope >= ReadScope::kPods ? read_ledger(ledger_path(config.state_dir))
                                              : absl::NotFoundError("");
      ledger.ok()) {
    const Topology& topology = *reconciler.state(Clock::now()).view->topology;
    const qrm::Section* section = config.section_for(topology, nullptr);
    const Mode mode = section != nullptr ? config.mode_for(topology, nullptr) : config.mode;
    if (!is_enforced.value_or(mode == Mode::kEnforce))
      *ledger = {.leftovers = still_there(std::move(ledger->placements), config)};
    reconciler.step(
        Observation{
            .source = Source::kPlacement,
            .began = Clock::now(),
            .readings = {.placement = std::make_shared<const PlacementReading>(*std::move(ledger))},
            .valid_for = 24h},
        Clock::now());
  }
  return reconciler.state(Clock::now());
}

NodeState with_on_demand_sources(NodeState node, const Config& config,
                                 const std::stop_token& stop) {
  for (const SourceSpec& spec : all_sources()) {
    if (!spec.is_on_demand() || !spec.enabled(config)) continue;
    const Observation observation =
        observe(spec, spec.make_reader(config),
                {.config = config, .view = *node.view, .stop = stop}, Clock::now());
    for_each_source([&](Source source, std::string_view /*name*/, auto member) {
      if (source == spec.source) node.readings.*member = observation.readings.*member;
    });
  }
  return node;
}

}  // namespace berth
