#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace berth {

using Names = std::vector<std::string_view>;

// "unknown key 'pol'; did you mean 'policy'?"
std::string unknown_name(std::string_view what, const std::string& given, const Names& valid);

// Whether `given` is a letter or two away from `name`, or differs in case.
bool is_misspelling(const std::string& given, std::string_view name);

}  // namespace berth
