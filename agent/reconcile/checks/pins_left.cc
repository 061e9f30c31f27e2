// Pins that have outlasted enforcement.

#include <fmt/format.h>

#include "agent/reconcile/checks/check.h"
#include "base/text.h"

namespace berth {

Findings find_pins_left(const CheckInput& input) {
  std::vector<std::string> dedicated;
  std::size_t pinned = 0;
  CpuSet held;
  for_each_container(input.view, [&](const PodView& pod, const ContainerView& container) {
    if (!container.pin_is_leftover) return;
    ++pinned;
    held |= container.cpus;
    if (!container.cpus.empty()) dedicated.push_back(ref_of(pod, &container).str());
  });
  if (pinned == 0) return {};
  std::string message = fmt::format("Berth no longer enforces here, and has left its pins on {}.",
                                    count_of(pinned, "container"));
  if (!held.empty())
    message += fmt::format(" It counts {} as held by {}, but keeps no new container away.",
                           name_cpus(held), name_some(dedicated));
  return {{.message = std::move(message),
           .remedy = std::string("Run berth release --all, or enforce again.") +
                     (input.readings.has_runtime_socket()
                          ? ""
                          : " A release needs the runtime's socket, which this agent lacks: under "
                            "the chart, set runtime.enabled first.")}};
}

}  // namespace berth
