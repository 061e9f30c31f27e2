#include "model/annotation_facts.h"

#include "base/text.h"
#include "model/device_index.h"

namespace berth {
namespace {

// From "UUID,NVIDIA,6000,40:UUID,...:;".
std::vector<std::vector<std::string>> parse_hami_devices(std::string_view annotation) {
  std::vector<std::vector<std::string>> lists;
  for (const std::string_view container : split(annotation, ';')) {
    std::vector<std::string> uuids;
    for (const std::string_view device : split(container, ':')) {
      const std::string_view uuid = trim(device.substr(0, device.find(',')));
      if (!uuid.empty())
        uuids.push_back(uuid.starts_with("GPU-") ? printable(uuid.substr(0, kGpuUuidLength)) : "");
    }
    if (!uuids.empty()) lists.push_back(std::move(uuids));
  }
  return lists;
}

}  // namespace

void AnnotationFacts::see_annotation(std::string_view name, std::string_view value) {
  constexpr std::string_view kSharedCpusPrefix = "cpu-shared.crio.io/";
  constexpr std::string_view kInterruptsKey = "irq-load-balancing.crio.io";
  // "true" is an old spelling of "disable".
  if (name.substr(0, name.find('/')) == kInterruptsKey &&
      (value == "disable" || value == "true" || value == "housekeeping"))
    without_interrupts.insert(
        printable(name.substr(std::min(name.size(), kInterruptsKey.size() + 1))));
  if (name == kHamiDevicesAnnotation) hami_gpus = parse_hami_devices(value);
  if (name.starts_with(kSharedCpusPrefix) && value == "enable")
    with_shared_cpus.insert(printable(name.substr(kSharedCpusPrefix.size())));
}

}  // namespace berth
