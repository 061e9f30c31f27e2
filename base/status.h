#pragma once

#include <absl/status/status.h>
#include <absl/status/statusor.h>

#include <string>
#include <string_view>
#include <utility>

namespace berth {

inline std::string message_of(const absl::Status& status) { return std::string(status.message()); }

// The same failure, with "context: " before its message.
inline absl::Status with_context(const absl::Status& status, std::string_view context) {
  if (status.ok()) return status;
  return {status.code(), std::string(context) + ": " + message_of(status)};
}

}  // namespace berth

// NOLINTBEGIN(bugprone-macro-parentheses): a declaration cannot be put in parentheses.
#define BERTH_JOIN_INNER(a, b) a##b
#define BERTH_JOIN(a, b) BERTH_JOIN_INNER(a, b)

#define RETURN_IF_ERROR(expression) \
  if (absl::Status failure = (expression); !failure.ok()) return failure

#define ASSIGN_OR_RETURN(target, expression)                                            \
  auto BERTH_JOIN(result, __LINE__) = (expression);                                     \
  if (!BERTH_JOIN(result, __LINE__).ok()) return BERTH_JOIN(result, __LINE__).status(); \
  target = *std::move(BERTH_JOIN(result, __LINE__))
// NOLINTEND(bugprone-macro-parentheses)
