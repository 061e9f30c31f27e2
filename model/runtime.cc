#include "model/runtime.h"

#include "base/text.h"

namespace berth {

bool RuntimeVersion::has_safe_nri() const {
  // "v1.7.23-k3s2", "1.7.24~ds1"
  const std::string_view text = std::string_view(version).substr(version.starts_with('v') ? 1 : 0);
  std::vector<int> numbers;
  for (const std::string_view part :
       split(text.substr(0, text.find_first_not_of("0123456789.")), '.'))
    numbers.push_back(parse_number<int>(part).value_or(0));
  if (is_containerd()) return numbers >= std::vector{1, 7, 20};
  return is_cri_o() && numbers >= std::vector{1, 31};
}

HandlerKind kind_of_handler(std::string_view name) {
  const auto has_any = [&](std::initializer_list<std::string_view> parts) {
    return std::ranges::any_of(
        parts, [&](std::string_view part) { return name.find(part) != std::string_view::npos; });
  };
  if (has_any({"kata", "runsc", "gvisor"})) return HandlerKind::kSandbox;
  return name.empty() || has_any({"runc", "crun", "nvidia"}) ? HandlerKind::kHost
                                                             : HandlerKind::kUnknown;
}

}  // namespace berth
