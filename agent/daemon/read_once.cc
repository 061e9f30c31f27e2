#include "agent/daemon/read_once.h"

#include <future>
#include <thread>

#include "agent/daemon/source_reader.h"
#include "base/backoff.h"
#include "providers/ledger/ledger.h"

namespace berth {
namespace {

using namespace std::chrono_literals;

Duration time_allowed(Source source, const Config& config) {
  switch (source) {
    case Source::kHardware: return 60s;
    case Source::kKubelet: return config.kubelet_connect_timeout + 2 * config.kubelet_timeout + 5s;
    case Source::kNvml: return config.nvml_timeout + 1s;
    default: return 10s;
  }
}

Observation observe_in_time(const SourceReader& reader, const Config& config,
                            const std::shared_ptr<const NodeView>& view) {
  const TimePoint began = Clock::now();
  std::packaged_task<Observation()> task(
      [=] { return reader.observe({.config = config, .view = *view}, began); });
  std::future<Observation> result = task.get_future();
  std::thread thread(std::move(task));
  const Duration limit = time_allowed(reader.source, config);
  if (result.wait_for(limit) == std::future_status::ready) {
    thread.join();
    return result.get();
  }
  thread.detach();
  return {.source = reader.source,
          .began = began,
          .status = absl::DeadlineExceededError("no answer within " + format_duration(limit))};
}

}  // namespace

absl::StatusOr<OneShot> read_once(const Config& config, Source last) {
  Reconciler reconciler(
      {.report = config.report_settings(), .max_staleness = 24h, .report_at_once = true});
  for (const SourceReader& reader : make_readers(config)) {
    if (reader.source > last || !reader.enabled(config)) continue;
    const auto view = reconciler.state(Clock::now()).view;
    Observation observation = observe_in_time(reader, config, view);
    // The kubelet's rate limit is shared with all its clients, and refills in a tenth of a second.
    for (int tries = 1; tries < 4 && absl::IsResourceExhausted(observation.status); ++tries) {
      std::this_thread::sleep_for(Backoff{200ms, 600ms}.after(tries));
      observation = observe_in_time(reader, config, view);
    }
    if (reader.source == Source::kHardware && !observation.status.ok()) return observation.status;
    observation.valid_for = 24h;
    reconciler.step(observation, Clock::now());
  }
  // Pins stay when the agent stops.
  if (auto ledger = last >= Source::kKubelet ? read_ledger(ledger_path(config.state_dir))
                                             : absl::NotFoundError("");
      ledger.ok()) {
    reconciler.step(
        Observation{
            .source = Source::kPlacement,
            .began = Clock::now(),
            .readings = {.placement = std::make_shared<const PlacementReading>(*std::move(ledger))},
            .valid_for = 24h},
        Clock::now());
  }
  return OneShot{.readings = reconciler.readings(), .state = reconciler.state(Clock::now())};
}

}  // namespace berth
