#include "fleet/nodes.h"

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <mutex>
#include <thread>

#include "base/os/threads.h"
#include "base/status.h"
#include "base/text.h"
#include "providers/hardware/hardware.h"

namespace berth::fleet {

Unreachable for_each_node(const std::vector<Node>& nodes, std::size_t at_once, const Visit& visit,
                          const OnProgress& on_progress) {
  prepare_hwloc("");
  std::vector<absl::Status> outcomes(nodes.size());
  std::atomic<std::size_t> next = 0;
  std::mutex mutex;  // For the next three.
  std::condition_variable visit_ended;
  // A plan has a deadline, which must not pass while it waits for a CPU.
  unsigned idle_cpus = std::max(std::thread::hardware_concurrency(), 1U);
  std::size_t done = 0;

  const auto visit_in_turn = [&](const Node& node, const SnapshotFiles& files) {
    std::unique_lock lock(mutex);
    visit_ended.wait(lock, [&] { return idle_cpus > 0; });
    --idle_cpus;
    lock.unlock();
    absl::Status status;
    status.Update(catch_exceptions(node.name, [&] { status = visit(node.name, files); }));
    lock.lock();
    ++idle_cpus;
    visit_ended.notify_one();
    return status;
  };
  const auto work = [&] {
    for (std::size_t i = next++; i < nodes.size(); i = next++) {
      absl::StatusOr<SnapshotFiles> files;
      const absl::Status thrown =
          catch_exceptions(nodes[i].name, [&] { files = nodes[i].fetch(); });
      if (!thrown.ok()) files = thrown;
      outcomes[i] = files.ok() ? visit_in_turn(nodes[i], *files) : files.status();
      const std::lock_guard lock(mutex);
      on_progress(++done);
    }
  };
  {
    std::vector<std::jthread> threads(std::min(at_once, nodes.size()));
    for (std::jthread& thread : threads) thread = std::jthread(work);
  }

  Unreachable unreachable;
  for (std::size_t i = 0; i < nodes.size(); ++i) {
    if (outcomes[i].ok()) continue;
    v1::UnreachableNode& entry = *unreachable.Add();
    entry.set_node(nodes[i].name);
    entry.set_error(printable(message_of(outcomes[i])));
  }
  std::ranges::sort(unreachable, {}, &v1::UnreachableNode::node);
  return unreachable;
}

}  // namespace berth::fleet
