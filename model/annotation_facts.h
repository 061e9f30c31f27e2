#pragma once

// What Berth takes from other projects' pod annotations. The annotations themselves are kept only
// if export_annotations names them.

#include <set>
#include <string>
#include <string_view>
#include <vector>

namespace berth {

// HAMi's scheduler records here which GPUs a pod's containers really get.
inline constexpr std::string_view kHamiDevicesAnnotation = "hami.io/vgpu-devices-allocated";

struct AnnotationFacts {
  // The UUIDs of HAMi's GPUs, for each container that has some. One that is no UUID is empty.
  std::vector<std::vector<std::string>> hami_gpus;
  // The containers that ask CRI-O to add its shared CPUs to their own.
  std::set<std::string> with_shared_cpus;
  // Those that ask CRI-O to keep interrupts off their CPUs. "" stands for all.
  std::set<std::string> without_interrupts;

  void see_annotation(std::string_view name, std::string_view value);
  bool operator==(const AnnotationFacts&) const = default;
};

}  // namespace berth
