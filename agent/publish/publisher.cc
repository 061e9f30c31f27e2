#include "agent/publish/publisher.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <condition_variable>
#include <list>
#include <mutex>
#include <thread>

#include "agent/publish/kept_labels.h"
#include "agent/publish/pacing.h"
#include "agent/publish/publish_target.h"
#include "base/os/log.h"
#include "base/os/threads.h"
#include "base/os/waiter.h"
#include "base/status.h"
#include "providers/kubernetes/list_watch.h"

namespace berth::publish {
namespace {

using namespace std::chrono_literals;

// The only publish target that writes to a file rather than to the cluster.
constexpr std::string_view kFeatureFile = "feature_file";

kubernetes::AccessSettings access_of(const Config& config) {
  return {.kubeconfig = config.kubeconfig, .api_server = config.api_server};
}

// Catches exceptions: the API server's JSON may have any shape, and reading it as another throws.
template <typename Work>
auto guarded(const Work& work) -> decltype(work()) {
  try {
    return work();
  } catch (const std::exception& error) {
    return absl::DataLossError(
        fmt::format("the API server's reply makes no sense: {}", error.what()));
  }
}

class Watch final : public PublishTarget {
 public:
  // `seen` is called with the object as it is, and on each change; with null while there is none.
  Watch(ApiObject (*api_object)(const Inputs&), const std::function<void(Json)>& seen)
      : api_object_(api_object),
        watch_({.on_list_item = [this](Json object) { listed_ = std::move(object); },
                .on_listed = [this, seen] { seen(std::exchange(listed_, nullptr)); },
                .on_change =
                    [seen](Json object, bool is_deleted) {
                      seen(is_deleted ? Json() : std::move(object));
                    }}) {}

  absl::StatusOr<Progress> step(const Inputs& in, ApiClient& api, TimePoint /*now*/) override {
    listed_ = nullptr;
    RETURN_IF_ERROR(watch_.run(api, api_object_(in)));
    return Progress{.next = Clock::now() + backoff(1, api.retry_after(), random_share())};
  }

  absl::Status withdraw(const Inputs& /*in*/, ApiClient& /*api*/) override {
    return absl::OkStatus();
  }

 private:
  ApiObject (*api_object_)(const Inputs&);
  Json listed_;
  kubernetes::ListWatch watch_;
};

class ThreadedPublisher final : public Publisher {
 public:
  ThreadedPublisher(std::string state_dir, std::function<void()> labels_changed)
      : state_dir_(std::move(state_dir)), labels_changed_(std::move(labels_changed)) {
    if (const auto kept = read_kept_labels(state_dir_))
      node_labels_ = std::make_shared<const Labels>(*kept);
    add_watch(
        "node", [](const Config& config) { return config.watches_node(); }, node_api_object,
        &Inputs::node_object);
    add_watch(
        "topology", [](const Config& config) { return config.publish_topology; },
        topology_api_object, &Inputs::topology_object);
    for (const PublishTargetKind& kind : all_publish_targets()) {
      Job& job = jobs_.emplace_back();
      job.name = kind.name;
      job.enabled = kind.enabled;
      job.make = kind.make;
    }
  }
  ThreadedPublisher(const ThreadedPublisher&) = delete;
  ThreadedPublisher& operator=(const ThreadedPublisher&) = delete;

  ~ThreadedPublisher() override {
    {
      const std::lock_guard lock(mutex_);
      stopping_ = true;
      for (const Job& job : jobs_) job.cancel.wake();
    }
    changed_.notify_all();
    for (Job& job : jobs_) {
      if (job.thread.joinable()) job.thread.join();
    }
  }

  void offer(std::shared_ptr<const Config> config, const NodeState& node) override {
    const std::lock_guard lock(mutex_);
    // The live values are left out: nothing that is published depends on them.
    const auto facts =
        std::tuple(node.is_settled(), node.has_tried(Source::kGpu), node.has_tried(Source::kNvml));
    if (config == inputs_.config && node.view == inputs_.node.view &&
        node.readings.placement == inputs_.node.readings.placement &&
        node.node_labels == inputs_.node.node_labels && node.refusals == inputs_.node.refusals &&
        facts == facts_)
      return;
    facts_ = facts;
    const std::string destination =
        fmt::format("{}\n{}\n{}", config->kubeconfig, config->api_server,
                    config->name_of_node(*node.view->topology));
    inputs_.config = std::move(config);
    inputs_.node = node;
    for (Job& job : jobs_) {
      std::string wanted = job.enabled(*inputs_.config) ? destination : "";
      if (job.name == kFeatureFile) wanted = inputs_.config->feature_file;
      if (std::exchange(job.destination, wanted) == wanted) continue;
      job.cancel.wake();
      if (job.watched != nullptr) inputs_.*job.watched = nullptr;
      if (!job.thread.joinable())
        job.thread =
            start_thread("berth-publish", [this, &job](const std::stop_token&) { run(job); });
    }
    ++version_;
    changed_.notify_all();
  }

  [[nodiscard]] std::shared_ptr<const Labels> node_labels() const override {
    const std::lock_guard lock(mutex_);
    return node_labels_;
  }

  [[nodiscard]] PublishStats stats() const override {
    const std::lock_guard lock(mutex_);
    PublishStats stats;
    for (const Job& job : jobs_) {
      if (job.destination.empty()) continue;
      PublishState& state = stats[job.name];
      state.up = state.up && job.status.ok();
      state.writes += job.writes;
    }
    return stats;
  }

 private:
  struct Job {
    std::string_view name;
    bool (*enabled)(const Config&) = nullptr;
    std::function<std::unique_ptr<PublishTarget>()> make;
    WatchedObject Inputs::* watched = nullptr;  // Set only if the job is a watch.
    // Empty while the job is disabled. When it changes, the job starts afresh.
    std::string destination;
    absl::Status status;
    std::uint64_t writes = 0;
    Waiter cancel;
    std::jthread thread;
  };

  void add_watch(std::string_view name, bool (*enabled)(const Config&),
                 ApiObject (*api_object)(const Inputs&), WatchedObject Inputs::* watched) {
    Job& job = jobs_.emplace_back();
    job.name = name;
    job.enabled = enabled;
    job.watched = watched;
    job.make = [this, &job, api_object] {
      return std::make_unique<Watch>(api_object,
                                     [this, &job](Json object) { see(job, std::move(object)); });
    };
  }

  void see(Job& job, Json object) {
    const bool is_node = job.watched == &Inputs::node_object;
    const bool absent = object.is_null();
    const Labels labels = labels_of(object);
    std::unique_lock lock(mutex_);
    if (job.cancel.is_woken()) return;  // The object came from the previous destination.
    inputs_.*job.watched = std::make_shared<const Json>(std::move(object));
    ++version_;
    changed_.notify_all();
    report(job, is_node && absent
                    ? absl::NotFoundError(fmt::format("there is no Node named '{}'; set node_name",
                                                      inputs_.node_name()))
                    : absl::OkStatus());
    if (!is_node || absent || (node_labels_ && *node_labels_ == labels)) return;
    node_labels_ = std::make_shared<const Labels>(labels);
    lock.unlock();
    labels_changed_();
    if (const absl::Status kept = keep_labels(state_dir_, labels); !kept.ok())
      log::warning(message_of(kept));
  }

  static void report(Job& job, const absl::Status& status) {
    if (absl::IsCancelled(status)) return;
    const std::string what =
        fmt::format("{} {}", job.watched != nullptr ? "watching the" : "publishing", job.name);
    if (status.code() != job.status.code()) {
      if (status.ok())
        log::info(what + " works again");
      else
        log::warning(fmt::format("{} fails: {}", what, message_of(status)));
    }
    job.status = status;
  }

  void run(Job& job) {
    std::unique_lock lock(mutex_);
    while (!stopping_) {
      changed_.wait(lock, [&] { return stopping_ || !job.destination.empty(); });
      if (!stopping_) keep_up_to_date(job, lock);
    }
  }

  // Runs the job until its destination changes. The lock is released around anything that may
  // block.
  void keep_up_to_date(Job& job, std::unique_lock<std::mutex>& lock) {
    job.cancel.wait_until({});
    job.status = absl::OkStatus();
    const auto is_over = [&] { return job.cancel.is_woken(); };
    const std::unique_ptr<PublishTarget> target = job.make();
    ApiClient api(job.cancel.descriptor());
    api.configure(access_of(*inputs_.config));
    const std::shared_ptr<const Config> first_config = inputs_.config;
    for (int failures = 0; !is_over();) {
      const std::uint64_t version = version_;
      const auto progress =
          unlocked(lock, [&](const Inputs& in) { return target->step(in, api, Clock::now()); });
      failures = progress.ok() ? 0 : failures + 1;
      if (job.watched == nullptr || !progress.ok()) report(job, progress.status());
      job.writes += progress.ok() && progress->wrote ? 1 : 0;
      // ALREADY_EXISTS and FAILED_PRECONDITION cost no request, so the job retries as soon as its
      // inputs change.
      const bool retries_on_change =
          job.watched == nullptr && (progress.ok() || absl::IsAlreadyExists(progress.status()) ||
                                     absl::IsFailedPrecondition(progress.status()));
      const TimePoint now = Clock::now();
      const TimePoint next = progress.ok()
                                 ? std::min(progress->next, now + 1h)
                                 : now + backoff(failures, api.retry_after(), random_share());
      changed_.wait_until(lock, next,
                          [&] { return is_over() || (retries_on_change && version_ != version); });
    }
    // If only the way to reach the API server changed, the cluster is most likely the same, so
    // nothing is withdrawn.
    const bool only_access_changed = !job.destination.empty() && job.name != kFeatureFile &&
                                     first_config->node_name == inputs_.config->node_name;
    if (stopping_ || only_access_changed) return;

    withdraw(job, *target, api, first_config, lock);
  }

  // Retries until the removal works or the job is enabled again, since stale data would mislead for
  // ever.
  void withdraw(Job& job, PublishTarget& target, ApiClient& api,
                const std::shared_ptr<const Config>& config, std::unique_lock<std::mutex>& lock) {
    job.cancel.wait_until({});
    for (int failures = 1; !job.cancel.is_woken(); ++failures) {
      const absl::Status status = unlocked(lock, [&](Inputs in) {
        in.config = config;
        return target.withdraw(in, api);
      });
      if (status.ok()) return;
      if (failures == 1)
        log::warning(fmt::format("what was published as {} is left for now: {}", job.name,
                                 message_of(status)));
      if (!job.destination.empty()) return;
      changed_.wait_for(lock, backoff(failures, api.retry_after(), random_share()),
                        [&] { return job.cancel.is_woken(); });
    }
  }

  template <typename Work>
  std::invoke_result_t<Work, Inputs> unlocked(std::unique_lock<std::mutex>& lock,
                                              const Work& work) {
    const Inputs in = inputs_;
    lock.unlock();
    auto result = guarded([&] { return work(in); });
    lock.lock();
    return result;
  }

  std::string state_dir_;
  std::function<void()> labels_changed_;
  mutable std::mutex mutex_;
  std::condition_variable changed_;
  Inputs inputs_;
  std::tuple<bool, bool, bool> facts_;
  std::uint64_t version_ = 0;
  std::shared_ptr<const Labels> node_labels_;
  bool stopping_ = false;
  std::list<Job> jobs_;
};

}  // namespace

std::unique_ptr<Publisher> Publisher::make(std::string state_dir,
                                           std::function<void()> labels_changed) {
  return std::make_unique<ThreadedPublisher>(std::move(state_dir), std::move(labels_changed));
}

absl::Status withdraw_all(const Config& config, const NodeState& node) {
  const Inputs in{.config = std::make_shared<const Config>(config), .node = node};
  ApiClient api;
  api.configure(access_of(config));
  std::vector<std::string> failures;
  for (const PublishTargetKind& kind : all_publish_targets()) {
    // Disabled targets are tried too: one may have been enabled before a restart, if Berth has the
    // permissions for it.
    const absl::Status status = guarded([&] { return kind.make()->withdraw(in, api); });
    const bool never_ours = absl::IsPermissionDenied(status) || absl::IsFailedPrecondition(status);
    if (!status.ok() && (kind.enabled(config) || !never_ours))
      failures.push_back(fmt::format("{}: {}", kind.name, message_of(status)));
  }
  return failures.empty() ? absl::OkStatus()
                          : absl::UnavailableError(fmt::format("{}", fmt::join(failures, "\n")));
}

}  // namespace berth::publish
