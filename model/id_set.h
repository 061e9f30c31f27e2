#pragma once

#include <absl/container/inlined_vector.h>
#include <absl/status/statusor.h>

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <iterator>
#include <string>
#include <string_view>

namespace berth {

// Far above any kernel's limit. It only keeps a garbled id from allocating gigabytes.
inline constexpr int kMaxId = 65535;

constexpr bool is_valid_id(std::int64_t id) { return id >= 0 && id <= kMaxId; }

// A set of small, possibly sparse ids. The tag keeps CPUs and NUMA nodes from being mixed up.
template <typename Tag>
class IdSet {
 public:
  class Iterator {
   public:
    using iterator_category = std::forward_iterator_tag;
    using value_type = int;
    using difference_type = std::ptrdiff_t;
    using pointer = const int*;
    using reference = int;

    Iterator() = default;
    Iterator(const IdSet* set, int id) : set_(set), id_(id) {}
    int operator*() const { return id_; }
    Iterator& operator++() {
      id_ = set_->next(id_ + 1);
      return *this;
    }
    Iterator operator++(int) {
      const Iterator before = *this;
      ++*this;
      return before;
    }
    bool operator==(const Iterator& other) const { return id_ == other.id_; }

   private:
    const IdSet* set_ = nullptr;
    int id_ = -1;
  };

  IdSet() = default;
  IdSet(std::initializer_list<int> ids);

  // Both ends are included.
  static IdSet range(int first, int last);
  // The kernel's list syntax, "0-3,8". Blank text is the empty set.
  static absl::StatusOr<IdSet> parse(std::string_view text);

  // Aborts unless is_valid_id(id): check outside ids first.
  void insert(int id);
  [[nodiscard]] bool contains(int id) const;
  [[nodiscard]] bool includes(const IdSet& other) const;
  [[nodiscard]] bool intersects(const IdSet& other) const;
  [[nodiscard]] bool empty() const { return words_.empty(); }
  [[nodiscard]] int size() const;
  // The lowest id, or -1 for the empty set.
  [[nodiscard]] int first() const { return next(0); }
  [[nodiscard]] std::string str() const;

  [[nodiscard]] Iterator begin() const { return {this, first()}; }
  [[nodiscard]] Iterator end() const { return {this, -1}; }

  IdSet& operator|=(const IdSet& other);
  IdSet& operator&=(const IdSet& other);
  IdSet& operator-=(const IdSet& other);
  friend IdSet operator|(IdSet left, const IdSet& right) { return left |= right; }
  friend IdSet operator&(IdSet left, const IdSet& right) { return left &= right; }
  friend IdSet operator-(IdSet left, const IdSet& right) { return left -= right; }
  bool operator==(const IdSet&) const = default;

 private:
  [[nodiscard]] int next(int from) const;
  void trim();

  // Never ends in a zero word, so equal sets have equal words.
  absl::InlinedVector<std::uint64_t, 4> words_;
};

using CpuSet = IdSet<struct CpuTag>;
using NodeSet = IdSet<struct NodeTag>;
using SocketSet = IdSet<struct SocketTag>;

extern template class IdSet<CpuTag>;
extern template class IdSet<NodeTag>;
extern template class IdSet<SocketTag>;

// "CPU 3", "CPUs 2-3"; "NUMA node 0", "NUMA nodes 0-1".
std::string name_cpus(const CpuSet& cpus);
std::string name_nodes(const NodeSet& nodes);

}  // namespace berth
