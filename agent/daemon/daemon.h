#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <variant>
#include <vector>

#include "agent/daemon/allocator_thread.h"
#include "agent/daemon/config_watch.h"
#include "agent/daemon/interrupt_thread.h"
#include "agent/daemon/mode_audit.h"
#include "agent/daemon/own_affinity.h"
#include "agent/daemon/reader_thread.h"
#include "agent/daemon/refusal_reporter.h"
#include "agent/daemon/snapshot_maker.h"
#include "agent/plugins/device/device_plugin.h"
#include "agent/publish/publisher.h"
#include "agent/serve/servers.h"
#include "base/os/signals.h"
#include "config/config_source.h"

namespace berth {

// The agent: it wires the sources to the Reconciler, and its view to the servers, the Allocator,
// the device plugin, the Publisher and the history.
class Daemon {
 public:
  // Loads the config and the topology, and starts serving. Only the admin's mistakes fail here;
  // an absent kubelet does not.
  static absl::StatusOr<std::unique_ptr<Daemon>> start(ConfigSource source);
  Daemon(ConfigSource source, ConfigWatch watch, Config config);
  Daemon(const Daemon&) = delete;
  Daemon& operator=(const Daemon&) = delete;
  // Waits for the source readers, which may be stuck for good: see force_exit_after().
  ~Daemon();

  // Returns on SIGTERM, SIGINT or stop().
  void run(const Signals& signals);
  // Makes run() return. Safe to call from any thread.
  void stop();
  [[nodiscard]] std::string http_address() const { return servers_->http_address(); }

 private:
  // What other threads hand to the loop.
  using Message = std::variant<Observation, allocate::OfferCpuTokens>;

  absl::Status open();
  void deliver(Message message);  // From any thread.
  void take(const Observation& observation);
  void take(const allocate::OfferCpuTokens& tokens);
  void audit(const AuditEntry& entry);                               // From any thread.
  absl::StatusOr<std::string> make_snapshot(const NodeState& node);  // From any thread.
  // These two are called on any thread, and do not block.
  void release(const v1::PodSelection& pods, bool dry_run, AllocatorThread::OnReleased on_released);
  void resume(const v1::PodSelection& pods, AllocatorThread::OnResumed on_resumed);
  void step(const Event& event);
  void publish();
  void follow_view();
  void ask_sources(const NodeView& view, bool changed);
  void switch_source(Source source, bool on, Duration valid_for);
  void set_config(Config config);
  void apply_config();
  void reload();
  // The current config, for use on the servers' threads.
  [[nodiscard]] std::shared_ptr<const Config> shared_config() const;
  [[nodiscard]] AgentLinks links();

  ConfigSource source_;
  ConfigWatch config_watch_;
  mutable std::mutex config_mutex_;  // Held to replace config_, and by other threads to read it.
  std::shared_ptr<const Config> config_;
  bool has_just_published_ = false;  // In this turn of the loop, with nothing new since.
  bool config_ok_ = true;
  std::uint64_t failed_reloads_ = 0;

  Reconciler reconciler_;
  ViewStore views_;
  std::uint64_t followed_revision_ = 0;
  OwnAffinity affinity_;
  ModeAudit mode_audit_;

  Waiter waiter_;
  std::atomic<bool> stopping_ = false;
  std::mutex inbox_mutex_;
  std::vector<Message> inbox_;
  std::stop_source stop_calls_;  // For those that the servers are answering.

  SnapshotMaker snapshots_;
  history::HistoryKeeper history_;
  RefusalReporter refusals_;
  InterruptThread interrupts_;

  std::set<Source> on_;
  std::map<Source, ReaderThread> readers_;
  std::unique_ptr<PluginHost> plugins_;  // Null without plugin_dir.
  std::unique_ptr<AllocatorThread> allocator_;
  std::unique_ptr<DevicePlugin> device_plugin_;
  std::unique_ptr<publish::Publisher> publisher_;
  std::unique_ptr<Servers> servers_;
};

}  // namespace berth
