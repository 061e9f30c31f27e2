#include "model/placement.h"

#include "base/text.h"
#include "base/units.h"
#include "model/dra.h"
#include "model/workload.h"

namespace berth {

void RuntimeSpec::see_variable(std::string_view assignment) {
  constexpr std::string_view kPrefix = "NVIDIA_VISIBLE_DEVICES=";
  if (!assignment.starts_with(kPrefix)) return;
  // With an empty value or "void", NVIDIA's hook does nothing.
  const std::string_view value = assignment.substr(kPrefix.size());
  has_nvidia_variable = !value.empty() && value != "void";
}

void RuntimeSpec::see_device(std::string_view path) {
  constexpr std::string_view kPrefix = "/dev/nvidia";
  if (path.starts_with(kPrefix) && parse_number<unsigned>(path.substr(kPrefix.size())))
    has_nvidia_device_file = true;
  // A privileged container has all of the host's.
  constexpr std::size_t kMostNodes = 1024;
  if (device_nodes.size() < kMostNodes && may_stand_for_hardware(path))
    device_nodes.insert(printable(path));
}

void RuntimeSpec::see_hugepages(std::string_view page_size, std::uint64_t limit) {
  if (!page_size.ends_with('B')) return;
  page_size.remove_suffix(1);
  const auto page = Quantity::parse(std::string(page_size) + 'i');
  if (page.ok()) hugepages[hugepage_resource(page->rounded_up())] = limit;
}

void PlacementStats::Timing::add(double more) {
  ++count;
  seconds += more;
  for (std::size_t i = 0; i < within.size(); ++i)
    within.at(i) += more <= kBucketSeconds.at(i) ? 1 : 0;
}

Labels bounded_annotations(const Labels& all) {
  constexpr std::size_t kPerEntry = 96;
  std::size_t left = 32 * kKiB;
  Labels kept;
  for (const bool for_policies : {true, false}) {
    for (const auto& [key, value] : all) {
      const std::size_t size = kPerEntry + key.size() + value.size();
      // kubectl's last-applied-configuration annotation holds the whole manifest.
      if (is_policy_annotation(key) != for_policies || size > left ||
          key.starts_with("kubectl.kubernetes.io/"))
        continue;
      left -= size;
      kept.emplace(key, value);
    }
  }
  return kept;
}

std::string explanation_of(const Placement& placed) {
  std::string text = placed.allocation.explanation + '.';
  if (!placed.fixed_cpus.empty())
    text += " Of that it has " + name_cpus(placed.fixed_cpus) + ", where it can stay.";
  if (placed.has_gpu_hook) text += " A runtime hook may have given it a GPU.";
  for (const std::string* more : {&placed.failure, &placed.caveat})
    text += more->empty() ? "" : ' ' + *more;
  return text;
}

std::string describe_cpuset(const CpuSet& cpus, const NodeSet& mems) {
  return name_cpus(cpus) + (mems.empty() ? "" : ", memory on " + name_nodes(mems));
}

}  // namespace berth
