#include "model/id_set.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cstdlib>

#include "base/text.h"

namespace berth {
namespace {

constexpr int kWordBits = 64;

std::size_t word_of(int id) { return static_cast<std::size_t>(id / kWordBits); }
std::uint64_t bit_of(int id) { return std::uint64_t{1} << (id % kWordBits); }

}  // namespace

template <typename Tag>
IdSet<Tag>::IdSet(std::initializer_list<int> ids) {
  for (const int id : ids) insert(id);
}

template <typename Tag>
IdSet<Tag> IdSet<Tag>::range(int first, int last) {
  IdSet set;
  if (first > last) return set;
  if (!is_valid_id(first) || !is_valid_id(last)) std::abort();
  set.words_.resize(word_of(last) + 1);
  std::fill(set.words_.begin() + word_of(first), set.words_.end(), ~std::uint64_t{0});
  set.words_[word_of(first)] &= ~(bit_of(first) - 1);
  set.words_.back() &= bit_of(last) | (bit_of(last) - 1);
  return set;
}

template <typename Tag>
absl::StatusOr<IdSet<Tag>> IdSet<Tag>::parse(std::string_view text) {
  IdSet set;
  if (berth::trim(text).empty()) return set;
  for (const std::string_view item : split(text, ',')) {
    const std::size_t dash = item.find('-');
    const auto low = parse_number<int>(item.substr(0, dash));
    const auto high =
        dash == std::string_view::npos ? low : parse_number<int>(item.substr(dash + 1));
    if (!low || !high || !is_valid_id(*low) || !is_valid_id(*high) || *low > *high) {
      return absl::InvalidArgumentError(
          fmt::format("'{}' is not a list of ids from 0 to {}, such as 0-3,8",
                      excerpt(berth::trim(text)), kMaxId));
    }
    set |= range(*low, *high);
  }
  return set;
}

template <typename Tag>
void IdSet<Tag>::insert(int id) {
  if (!is_valid_id(id)) std::abort();
  if (word_of(id) >= words_.size()) words_.resize(word_of(id) + 1);
  words_[word_of(id)] |= bit_of(id);
}

template <typename Tag>
bool IdSet<Tag>::contains(int id) const {
  return id >= 0 && word_of(id) < words_.size() && (words_[word_of(id)] & bit_of(id)) != 0;
}

template <typename Tag>
bool IdSet<Tag>::includes(const IdSet& other) const {
  if (other.words_.size() > words_.size()) return false;
  for (std::size_t i = 0; i < other.words_.size(); ++i) {
    if ((other.words_[i] & ~words_[i]) != 0) return false;
  }
  return true;
}

template <typename Tag>
bool IdSet<Tag>::intersects(const IdSet& other) const {
  for (std::size_t i = 0; i < std::min(words_.size(), other.words_.size()); ++i) {
    if ((words_[i] & other.words_[i]) != 0) return true;
  }
  return false;
}

template <typename Tag>
int IdSet<Tag>::size() const {
  int count = 0;
  for (const std::uint64_t word : words_) count += std::popcount(word);
  return count;
}

template <typename Tag>
std::string IdSet<Tag>::str() const {
  std::string text;
  for (int low = first(); low >= 0;) {
    int high = low;
    while (contains(high + 1)) ++high;
    if (!text.empty()) text += ',';
    text += low == high ? std::to_string(low) : fmt::format("{}-{}", low, high);
    low = next(high + 1);
  }
  return text;
}

template <typename Tag>
IdSet<Tag>& IdSet<Tag>::operator|=(const IdSet& other) {
  if (other.words_.size() > words_.size()) words_.resize(other.words_.size());
  for (std::size_t i = 0; i < other.words_.size(); ++i) words_[i] |= other.words_[i];
  return *this;
}

template <typename Tag>
IdSet<Tag>& IdSet<Tag>::operator&=(const IdSet& other) {
  words_.resize(std::min(words_.size(), other.words_.size()));
  for (std::size_t i = 0; i < words_.size(); ++i) words_[i] &= other.words_[i];
  trim();
  return *this;
}

template <typename Tag>
IdSet<Tag>& IdSet<Tag>::operator-=(const IdSet& other) {
  for (std::size_t i = 0; i < std::min(words_.size(), other.words_.size()); ++i) {
    words_[i] &= ~other.words_[i];
  }
  trim();
  return *this;
}

template <typename Tag>
int IdSet<Tag>::next(int from) const {
  for (std::size_t i = word_of(from); i < words_.size(); ++i) {
    const std::uint64_t word = i == word_of(from) ? words_[i] & ~(bit_of(from) - 1) : words_[i];
    if (word != 0) return (static_cast<int>(i) * kWordBits) + std::countr_zero(word);
  }
  return -1;
}

template <typename Tag>
void IdSet<Tag>::trim() {
  while (!words_.empty() && words_.back() == 0) words_.pop_back();
}

template class IdSet<CpuTag>;
template class IdSet<NodeTag>;
template class IdSet<SocketTag>;

std::string name_cpus(const CpuSet& cpus) {
  return (cpus.size() == 1 ? "CPU " : "CPUs ") + cpus.str();
}

std::string name_nodes(const NodeSet& nodes) {
  return (nodes.size() == 1 ? "NUMA node " : "NUMA nodes ") + nodes.str();
}

}  // namespace berth
