#include "model/kubelet.h"

#include "model/text.h"

namespace berth {

bool KubeletSettings::has_cpu_option(std::string_view name) const {
  if (!cpu_options) return false;
  const auto found = cpu_options->find(name);
  if (found == cpu_options->end()) return false;
  // What Go's ParseBool takes for true.
  const std::string value = lower_case(found->second);
  return value == "true" || value == "t" || value == "1";
}

}  // namespace berth
