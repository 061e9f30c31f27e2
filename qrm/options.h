#pragma once

#include <absl/status/statusor.h>

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "model/id_set.h"
#include "model/quantity.h"

namespace berth::qrm {

// 34 for "1.34" or "v1.34.3-eks-1".
absl::StatusOr<int> parse_minor_version(std::string_view text);

struct Option {
  enum class Type : std::uint8_t { kBool, kChoice, kQuantity, kCpus, kVersion };

  std::string_view name;
  Type type = Type::kBool;
  std::string_view default_value;
  std::string_view help;
  std::string_view choices;  // Separated by '|'.

  [[nodiscard]] absl::Status check(std::string_view text) const;
};

// Values by name. Each has passed Option::check().
using OptionValues = std::map<std::string, std::string, std::less<>>;

// Reads the values of a policy's options. Asking for one that it has not declared aborts.
class Options {
 public:
  Options(const std::vector<Option>& declared, OptionValues given);

  [[nodiscard]] const std::string& text(std::string_view name) const;
  [[nodiscard]] bool flag(std::string_view name) const;
  [[nodiscard]] Quantity quantity(std::string_view name) const;
  [[nodiscard]] CpuSet cpus(std::string_view name) const;
  // 34 for "1.34" and "v1.34.3".
  [[nodiscard]] int minor_version(std::string_view name) const;

 private:
  OptionValues values_;
};

}  // namespace berth::qrm
