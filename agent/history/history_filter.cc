#include "agent/history/history_filter.h"

#include <algorithm>

#include "base/status.h"
#include "base/text.h"
#include "model/device.h"

namespace berth::history {
namespace {

// One spelling for all: nvidia-smi prints a UUID without its prefix, and people paste device files.
std::string plain_device_name(std::string_view typed) {
  constexpr std::size_t kUuidLength = 36;
  if (auto address = normalise_pci_address(typed)) return *std::move(address);
  const std::string name =
      lower_case(typed.starts_with("/dev/") ? typed.substr(typed.rfind('/') + 1) : typed);
  return name.size() == kUuidLength + 4 && name.starts_with("gpu-") ? name.substr(4) : name;
}

}  // namespace

absl::StatusOr<Filter> Filter::of(const v1::GetHistoryRequest& request) {
  Filter filter{.pod = request.pod(), .device = plain_device_name(trim(request.device()))};
  if (request.has_cpu()) filter.cpu = request.cpu();
  if (!request.since().empty()) {
    ASSIGN_OR_RETURN(filter.since, parse_time(request.since()));
  }
  if (!request.until().empty()) {
    ASSIGN_OR_RETURN(filter.until, parse_time(request.until()));
  }
  if (!request.at().empty()) {
    ASSIGN_OR_RETURN(filter.at, parse_time(request.at()));
  }
  if (filter.until < filter.since)
    return absl::InvalidArgumentError("the span of time ends before it begins");
  return filter;
}

bool Filter::matches(const v1::Event& event) const {
  return (pod.pod().empty() ||
          (event.namespace_() == pod.namespace_() && event.pod() == pod.pod())) &&
         (!cpu || CpuSet::parse(event.cpus()).value_or(CpuSet()).contains(*cpu)) &&
         (device.empty() || std::ranges::count(event.devices(), device, plain_device_name) > 0);
}

}  // namespace berth::history
