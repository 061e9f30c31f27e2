#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <mutex>

#include "agent/serve/view_store.h"
#include "base/rpc/server.h"

namespace berth {

// v1.PodResourcesLister, from the cached view or from a read made for the caller.
class PodResourcesService {
 public:
  static constexpr std::size_t kMaxWaiting = 4096;

  // `request_read` asks for a read of the kubelet that begins after now, and must not block.
  PodResourcesService(const ViewStore& views, std::function<void()> request_read)
      : views_(&views), request_read_(std::move(request_read)) {}

  void add_cached(rpc::Handlers& handlers);
  void add_fresh(rpc::Handlers& handlers);

  // Answers the callers that were waiting when the read began. Call this once the read's outcome is
  // published.
  void read_finished(TimePoint began, bool has_list, const absl::Status& status);
  // Fails the calls that have been waiting since before `time`.
  void give_up_before(TimePoint time);

 private:
  enum class Question : std::uint8_t { kList, kAllocatable, kGet };
  struct Request {
    Question question = Question::kList;
    std::string namespace_name;
    std::string pod;
    rpc::CallPtr call;
    TimePoint arrived;
  };

  static void add(rpc::Handlers& handlers, const std::function<void(Request)>& handle);
  void answer_cached(Request request);
  void wait_for_read(Request request);
  std::vector<Request> take_waiting(TimePoint arrived_before);
  absl::StatusOr<rpc::Bytes> fresh_reply(const Request& request, const NodeView& view);
  absl::StatusOr<rpc::Bytes> whole_reply(Question question, const NodeView& view);

  const ViewStore* views_;
  std::function<void()> request_read_;

  std::mutex waiting_mutex_;
  std::deque<Request> waiting_;

  std::mutex cache_mutex_;
  std::uint64_t cached_revision_ = 0;
  rpc::Bytes list_;
  rpc::Bytes allocatable_;
};

}  // namespace berth
