#pragma once

// Whether a node can run a model's profile.

#include <array>

#include "model/gpu_requests.h"
#include "qrm/engine.h"

namespace berth::qrm {

enum class CanRun : std::uint8_t { kNow, kWhenEmpty, kUnknown, kNever };

constexpr std::string_view name_of(CanRun answer) {
  constexpr std::array<std::string_view, 4> kNames = {"now", "when_empty", "unknown", "never"};
  return kNames.at(static_cast<std::size_t>(answer));
}

struct ProfileVerdict {
  std::string name;
  CanRun answer = CanRun::kNever;
  std::vector<std::string> gpus;  // PCI addresses.
  std::string reason;
};

// The engine's inventory offers each whole GPU under this name, with its PCI address as the id.
inline constexpr std::string_view kWholeGpu = "berth.dev/gpu";

struct GpuUse {
  std::string resource;  // What a pod would ask for it by.
  std::string holder;    // Empty if it is free.
  std::string obstacle;  // Why no pod can have it whole: "is unhealthy".
};

struct GpuNode {
  const Engine& engine;
  const State& state;
  std::map<std::string, GpuUse> uses;  // By PCI address.
  bool knows_links = false;            // Whether the lack of an NVLink is a fact.
};

absl::StatusOr<ProfileVerdict> judge_profile(const Profile& profile, const GpuNode& node);

}  // namespace berth::qrm
