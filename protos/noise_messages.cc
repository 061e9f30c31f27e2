#include "protos/noise_messages.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/status.h"
#include "base/text.h"

namespace berth {
namespace {

void store_culprits(const ContainerNoise& noise, v1::ContainerNoise& message) {
  for (const NoisyTask& task : noise.tasks) {
    v1::ContainerNoise::Task& entry = *message.add_tasks();
    entry.set_kind(std::string(NoisyTask::kKindNames.at(static_cast<std::size_t>(task.kind))));
    entry.set_name(task.name);
    entry.set_command(task.command);
    entry.set_pid(task.pid);
    entry.set_cpu(task.cpu);
    entry.set_arrivals_per_second(task.arrivals_per_second);
    entry.set_run_share(task.run_share);
    entry.set_text(task.str());
  }
  for (const NoisyInterrupt& interrupt : noise.interrupts) {
    v1::ContainerNoise::Interrupt& entry = *message.add_interrupts();
    entry.set_number(interrupt.number);
    entry.set_name(interrupt.name);
    entry.set_cpu(interrupt.cpu);
    entry.set_per_second(interrupt.per_second);
    entry.set_own(interrupt.is_own);
    entry.set_managed(interrupt.is_managed);
    entry.set_text(interrupt.str());
  }
  for (const auto& [setting, text] : noise.host_tuning) {
    v1::ContainerNoise::Tuning& entry = *message.add_host();
    entry.set_setting(setting);
    entry.set_text(text);
  }
}

void store_noise(std::string_view name, const ContainerNoise& noise, v1::ContainerNoise& message) {
  const std::size_t first = name.find('/');
  const std::size_t last = name.rfind('/');
  message.set_namespace_(std::string(name.substr(0, first)));
  message.set_pod(std::string(name.substr(first + 1, last - first - 1)));
  message.set_container(std::string(name.substr(last + 1)));
  message.set_cpus(noise.cpus.str());
  message.set_seconds(noise.seconds);
  if (noise.waited_seconds) message.set_waited_seconds(*noise.waited_seconds);
  if (noise.steal_seconds) message.set_steal_seconds(*noise.steal_seconds);
  if (noise.foreign_arrivals_per_second)
    message.set_foreign_arrivals_per_second(*noise.foreign_arrivals_per_second);
  if (noise.interrupts_per_second) message.set_interrupts_per_second(*noise.interrupts_per_second);
  message.set_cause(std::string(kNoiseCauseNames.at(static_cast<std::size_t>(noise.cause))));
  message.set_unattributed_per_second(noise.unattributed_per_second);
  store_culprits(noise, message);
}

// A name of a later release is taken for `otherwise`.
template <typename Enum, typename Names>
Enum value_named(const Names& names, const std::string& name, Enum otherwise) {
  const auto* const found = std::ranges::find(names, name);
  return found != names.end() ? static_cast<Enum>(found - names.begin()) : otherwise;
}

absl::StatusOr<ContainerNoise> load_noise(const v1::ContainerNoise& message) {
  if (!(message.seconds() > 0)) return absl::InvalidArgumentError("seconds must be above 0");
  ContainerNoise noise{
      .seconds = message.seconds(),
      .cause = value_named(kNoiseCauseNames, message.cause().empty() ? "none" : message.cause(),
                           NoiseCause::kUnknown),
      .unattributed_per_second = message.unattributed_per_second()};
  ASSIGN_OR_RETURN(noise.cpus, CpuSet::parse(message.cpus()));
  if (message.has_waited_seconds()) noise.waited_seconds = message.waited_seconds();
  if (message.has_steal_seconds()) noise.steal_seconds = message.steal_seconds();
  if (message.has_foreign_arrivals_per_second())
    noise.foreign_arrivals_per_second = message.foreign_arrivals_per_second();
  if (message.has_interrupts_per_second())
    noise.interrupts_per_second = message.interrupts_per_second();
  for (const v1::ContainerNoise::Task& task : message.tasks())
    noise.tasks.push_back({value_named(NoisyTask::kKindNames, task.kind(), NoisyTask::Kind::kHost),
                           task.name(), task.command(), task.pid(), task.cpu(),
                           task.arrivals_per_second(), task.run_share()});
  for (const v1::ContainerNoise::Interrupt& one : message.interrupts())
    noise.interrupts.push_back(
        {one.number(), one.name(), one.cpu(), one.per_second(), one.own(), one.managed()});
  for (const v1::ContainerNoise::Tuning& tuning : message.host())
    noise.host_tuning.emplace_back(tuning.setting(), tuning.text());
  return noise;
}

}  // namespace

v1::Noise to_message(const NoiseReading& reading) {
  std::vector<std::pair<std::string_view, const ContainerNoise*>> ranked;
  ranked.reserve(reading.containers.size());
  for (const auto& [name, noise] : reading.containers) ranked.emplace_back(name, &noise);
  std::ranges::stable_sort(ranked, std::greater(), [](const auto& one) {
    return std::pair(one.second->lost_share(), one.second->interrupts_per_second.value_or(0));
  });
  v1::Noise message;
  for (const auto& [name, noise] : ranked) store_noise(name, *noise, *message.add_containers());
  message.mutable_missing()->Add(reading.missing.begin(), reading.missing.end());
  message.set_has_interrupt_counts(reading.has_interrupt_counts);
  message.set_has_waits(reading.has_waits);
  return message;
}

absl::StatusOr<NoiseReading> to_reading(const v1::Noise& message) {
  NoiseReading reading{.missing = {message.missing().begin(), message.missing().end()},
                       .has_interrupt_counts = message.has_interrupt_counts(),
                       .has_waits = message.has_waits()};
  for (const v1::ContainerNoise& entry : message.containers()) {
    ASSIGN_OR_RETURN(reading.containers[fmt::format("{}/{}/{}", entry.namespace_(), entry.pod(),
                                                    entry.container())],
                     load_noise(entry));
  }
  return reading;
}

}  // namespace berth
