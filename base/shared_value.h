#pragma once

#include <memory>

namespace berth {

// An optional, immutable value that is cheap to copy. Unlike a shared_ptr, it compares by value.
template <typename Value>
class SharedValue {
 public:
  SharedValue() = default;
  explicit SharedValue(std::shared_ptr<const Value> value) : value_(std::move(value)) {}

  explicit operator bool() const { return value_ != nullptr; }
  const Value& operator*() const { return *value_; }
  const Value* operator->() const { return value_.get(); }
  bool operator==(const SharedValue& other) const {
    return value_ == other.value_ || (value_ && other.value_ && *value_ == *other.value_);
  }

 private:
  std::shared_ptr<const Value> value_;
};

}  // namespace berth
