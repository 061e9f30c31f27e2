#include "agent/serve/watchers.h"

#include "protos/berth.pb.h"
#include "tests/support/scene.h"

namespace berth::test {
namespace {

// A client that takes a message only when the test says so.
class HeldCall final : public rpc::Call {
 public:
  void reply(absl::StatusOr<rpc::Bytes> /*result*/) override {
    FAIL("a watch has no single reply");
  }
  void send(rpc::Bytes message) override {
    CHECK_FALSE(std::exchange(busy_, true));
    received.emplace_back().ParseFromString(*message);
  }
  void finish(absl::Status status) override { ended = std::move(status); }
  [[nodiscard]] bool busy() const override { return busy_; }
  [[nodiscard]] bool closed() const override { return gone; }
  void on_idle(std::function<void()> callback) override { idle_ = std::move(callback); }

  void take() {
    busy_ = false;
    idle_();
  }

  std::vector<v1::WatchResponse> received;
  std::optional<absl::Status> ended;
  bool gone = false;

 private:
  bool busy_ = false;
  std::function<void()> idle_;
};

TEST_CASE_FIXTURE(Scene, "a quick watcher gets each change, and a slow one the latest view") {
  Watchers watchers;
  const auto publish = [&] {
    read();
    watchers.publish(reconciler.state(now).view);
  };
  publish();
  const auto quick = std::make_shared<HeldCall>();
  const auto slow = std::make_shared<HeldCall>();
  watchers.add(quick);
  watchers.add(slow);
  for (const char* name : {"a", "b", "c"}) {
    quick->take();
    add(name, std::to_string(name[0] - 'a'));
    publish();
  }
  REQUIRE(quick->received.size() == 4);
  CHECK(quick->received[0].has_node());
  CHECK(quick->received[3].change().pods_size() == 1);
  CHECK(quick->received[3].change().raised(0).pod() == "c");

  CHECK(slow->received.size() == 1);
  slow->take();
  CHECK(slow->received.back().node().pods_size() == 3);
  CHECK(slow->received.back().revision() == quick->received.back().revision());

  quick->take();
  runtime_pod("b").ref.uid = "recreated";
  publish();
  CHECK(quick->received.back().change().removed_pods(0).uid() == "uid-b");
  CHECK(quick->received.back().change().pods(0).uid() == "recreated");
}

TEST_CASE_FIXTURE(Scene, "watchers are bounded, and a closed one makes room") {
  Watchers watchers;
  watchers.publish(reconciler.state(now).view);
  std::vector<std::shared_ptr<HeldCall>> calls;
  for (std::size_t i = 0; i <= Watchers::kMost; ++i)
    watchers.add(calls.emplace_back(std::make_shared<HeldCall>()));
  CHECK(absl::IsResourceExhausted(calls.back()->ended.value()));
  calls.front()->gone = true;
  watchers.add(calls.emplace_back(std::make_shared<HeldCall>()));
  CHECK_FALSE(calls.back()->ended);
}

}  // namespace
}  // namespace berth::test
