#include <fmt/format.h>

#include "render/layout.h"
#include "render/phrases.h"
#include "render/text.h"

namespace berth::render {
namespace {

std::string seconds_phrase(double seconds) {
  return seconds < 0.1 ? fmt::format("{:.0f} ms", 1000 * seconds)
                       : fmt::format("{:.1f} s", seconds);
}

std::string figures_of(const v1::ContainerNoise& noise) {
  return join(
      {noise.has_waited_seconds()
           ? fmt::format("waited {} of {:.3g} s", seconds_phrase(noise.waited_seconds()),
                         noise.seconds())
           : "its wait is unknown",
       noise.steal_seconds() > 0 ? seconds_phrase(noise.steal_seconds()) + " stolen" : "",
       noise.has_foreign_arrivals_per_second()
           ? fmt::format("{:.0f} foreign arrivals a second", noise.foreign_arrivals_per_second())
           : "",
       noise.has_interrupts_per_second()
           ? fmt::format("{:.0f} interrupts a second", noise.interrupts_per_second())
           : ""},
      "; ");
}

}  // namespace

std::string container_noise(const v1::ContainerNoise& noise) {
  static const std::map<std::string, std::string> kCauses = {
      {"own_threads", "its own threads compete for its CPUs"},
      {"quota", "its CPU quota throttles it"},
      {"steal", "the hypervisor takes its CPUs"},
      {"unattributed", "tasks that left no name, which may be its own short ones"},
      {"unknown", "unknown"}};
  std::string out = paragraph(
      "", fmt::format("{}, {}: {}", subject(noise.namespace_(), noise.pod(), noise.container()),
                      name_cpus(cpus_in(noise.cpus())), figures_of(noise)));
  const auto add = [&](const std::string& label, const std::string& text) {
    if (!text.empty()) out += paragraph(fmt::format("  {:8}", label), text);
  };
  if (const auto cause = kCauses.find(noise.cause()); cause != kCauses.end())
    add("Cause", cause->second);
  // By CPU: its tasks, and its interrupts.
  std::map<int, std::pair<std::vector<std::string>, std::vector<std::string>>> by_cpu;
  for (const v1::ContainerNoise::Task& task : noise.tasks())
    by_cpu[task.cpu()].first.push_back(task.text());
  for (const v1::ContainerNoise::Interrupt& interrupt : noise.interrupts())
    by_cpu[interrupt.cpu()].second.push_back(interrupt.text());
  for (const auto& [cpu, lists] : by_cpu) {
    const std::string label = fmt::format("CPU {}", cpu);
    add(label, join(lists.first, "; "));
    add(lists.first.empty() ? label : "", join(lists.second, "; "));
  }
  if (noise.unattributed_per_second() >= 1)
    add("Others",
        fmt::format("unattributed, {:.0f} times a second", noise.unattributed_per_second()));
  std::vector<std::string> tuning;
  for (const v1::ContainerNoise::Tuning& one : noise.host()) tuning.push_back(one.text());
  add("Host", join(tuning, "; "));
  return out;
}

std::string noise(const v1::Noise& noise) {
  std::string out =
      noise.containers().empty() ? "No container with exclusive CPUs has been measured.\n" : "";
  for (const v1::ContainerNoise& container : noise.containers()) out += container_noise(container);
  for (const std::string& missing : noise.missing()) out += paragraph("Missing: ", missing);
  return out;
}

}  // namespace berth::render
