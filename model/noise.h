#pragma once

// What disturbed exclusive CPUs over one interval. An absent figure could not be measured.

#include <array>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "model/identity.h"

namespace berth {

// From so many interrupts a second on a container's CPUs, Berth looks for whose they are.
inline constexpr double kFrequentInterrupts = 50;

// The threads of one unit, container or kernel thread that were last seen on one exclusive CPU.
// Their counters cover every CPU that they ran on, so these are suspects.
struct NoisyTask {
  enum class Kind : std::uint8_t { kHost, kContainer, kKernel };
  static constexpr std::array<std::string_view, 3> kKindNames = {"host", "container", "kernel"};

  Kind kind = Kind::kHost;
  std::string name;  // A systemd unit, "namespace/pod/container", or a kernel thread's.
  // These two are of the thread that ran longest.
  std::string command;
  int pid = 0;
  int cpu = 0;
  double arrivals_per_second = 0;
  double run_share = 0;  // Of one CPU.

  // "backup.service (sh, pid 812), 48 times a second".
  [[nodiscard]] std::string str() const;
  bool operator==(const NoisyTask&) const = default;
};

struct NoisyInterrupt {
  int number = 0;
  std::string name;  // Of its handlers.
  int cpu = 0;
  double per_second = 0;
  bool is_own = false;      // Of a device that the container holds.
  bool is_managed = false;  // The kernel lets nobody move it.

  // "IRQ 48 virtio1-requests, 90 a second".
  [[nodiscard]] std::string str() const;
  bool operator==(const NoisyInterrupt&) const = default;
};

enum class NoiseCause : std::uint8_t {
  kNone,
  kOtherTasks,
  kOwnThreads,
  kQuota,
  kSteal,
  kUnattributed,
  kUnknown
};
inline constexpr std::array<std::string_view, 7> kNoiseCauseNames = {
    "none", "other_tasks", "own_threads", "quota", "steal", "unattributed", "unknown"};

struct ContainerNoise {
  CpuSet cpus;
  double seconds = 0;
  std::optional<double> waited_seconds;  // Of its worst thread, or its CPUs' average.
  std::optional<double> steal_seconds;   // The average of its CPUs.
  std::optional<double> foreign_arrivals_per_second;
  std::optional<double> interrupts_per_second;

  // The rest is filled in only if time was lost, or interrupts were frequent.
  NoiseCause cause = NoiseCause::kNone;
  std::vector<NoisyTask> tasks;  // Worst first, as is the next.
  std::vector<NoisyInterrupt> interrupts;
  double unattributed_per_second = 0;
  Properties host_tuning;  // By setting: how it leaves these CPUs open to noise.

  [[nodiscard]] double lost_share() const {
    return (waited_seconds.value_or(0) + steal_seconds.value_or(0)) / seconds;
  }
  [[nodiscard]] bool is_disturbed() const {
    return cause != NoiseCause::kNone || !interrupts.empty();
  }
  bool operator==(const ContainerNoise&) const = default;
};

struct NoiseReading {
  // By "namespace/pod/container". The last part is empty for CPUs that a pod has as a whole.
  std::map<std::string, ContainerNoise, std::less<>> containers;
  std::set<std::string> missing;  // What could not be read, and what is unknown for it.
  bool has_interrupt_counts = false;
  bool has_waits = false;  // For some container, or there is none.

  // The figures of a container that is not disturbed differ each time, and no finding depends on
  // them. They are left out, so that a quiet node's view is not built again for them.
  bool operator==(const NoiseReading& other) const;
};

}  // namespace berth
