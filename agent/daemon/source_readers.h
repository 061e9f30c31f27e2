#pragma once

// How each source is read: what its provider is given of the config and of the view.

#include <functional>
#include <stop_token>
#include <string>

#include "agent/reconcile/reconciler.h"
#include "config/config.h"

namespace berth {

inline constexpr Duration kRuntimeTimeout = std::chrono::seconds(5);

struct ReadInput {
  const Config& config;
  const NodeView& view;
  std::stop_token stop;
  bool is_partial = false;  // Only what the view has gained since the last read need be read.
};

enum class SourceChange : std::uint8_t { kNone, kChanged, kRestarted };

// Reads one source, for one thread at a time. It keeps the host root that it was made with.
struct SourceReader {
  // May block. It sets the observation's readings and status.
  std::function<void(const ReadInput&, Observation&)> read;
  int descriptor = -1;  // Readable when `take_change` may have one.
  std::function<SourceChange()> take_change = [] { return SourceChange::kNone; };
  // Called while the source is disabled, to end what runs between reads.
  std::function<void()> switch_off = [] {};
};

bool has_runtime(const Config& config);

SourceReader hardware_reader(const Config& config);
SourceReader gpu_reader(const Config& config);
SourceReader nvml_reader(const Config& config);
SourceReader kubelet_reader(const Config& config);
SourceReader runtime_reader(const Config& config);
SourceReader kernel_reader(const Config& config);
SourceReader usage_reader(const Config& config);
SourceReader pci_reader(const Config& config);
SourceReader noise_reader(const Config& config);
SourceReader api_reader(const Config& config);
SourceReader requests_reader(const Config& config);

// What the readers take from the view, as text.
std::string ask_about_devices(const NodeView& view);
std::string ask_about_pods(const NodeView& view);
std::string ask_about_pinned_containers(const NodeView& view);
std::string ask_about_running_containers(const NodeView& view);
std::string ask_about_detailed_containers(const NodeView& view);
std::string ask_about_what_is_in_use(const NodeView& view);
std::string ask_about_exclusive_cpus(const NodeView& view);

}  // namespace berth
