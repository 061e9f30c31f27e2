// The letters that stand for pods in `berth status` and on the node map.

#include "tests/support/scene.h"

namespace berth::test {
namespace {

struct MarkedScene : Scene {
  void add_memory_holders(const std::string& prefix, int count) {
    for (int i = 0; i < count; ++i)
      add(prefix + std::to_string(i)).memory = {{"memory", kMiB, {0}}};
  }
  // By the pod's name, after a read. Checks that no two pods share one.
  std::map<std::string, char> marks() {
    read();
    std::map<std::string, char> found;
    std::set<char> distinct;
    for (const PodView& one : view().pods) {
      if (one.mark == 0) continue;
      found[one.ref.name] = one.mark;
      CHECK(distinct.insert(one.mark).second);
    }
    return found;
  }
};

TEST_CASE_FIXTURE(MarkedScene, "a pod keeps its mark while others come and go") {
  add_memory_holders("stays-", 20);
  add("holds-nothing");
  const auto first = marks();
  CHECK(first.size() == 20);
  // With 20 of the 26 capitals taken, most of these want one that a pod has.
  for (int i = 0; i < 30; ++i) {
    const std::string name = "job-" + std::to_string(i);
    add(name, "1,17");
    auto with_job = marks();
    CHECK(with_job.erase(name) == 1);
    CHECK(with_job == first);
    remove(name);
    CHECK(marks() == first);
  }
}

TEST_CASE_FIXTURE(MarkedScene, "when the marks run out, only a pod with CPUs takes another's") {
  add_memory_holders("old-", 62);
  const auto first = marks();
  CHECK(first.size() == 62);
  add_memory_holders("new-", 3);
  CHECK(marks() == first);
  add("pinned", "1,17");
  auto with_pinned = marks();
  CHECK(with_pinned.erase("pinned") == 1);
  CHECK(with_pinned.size() == 61);
  for (const auto& [name, mark] : with_pinned) CHECK(first.at(name) == mark);
}

}  // namespace
}  // namespace berth::test
