#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <thread>

#include "agent/plugins/device/plugin_endpoint.h"
#include "agent/reconcile/reconciler.h"
#include "base/os/host_root.h"
#include "base/os/waiter.h"
#include "config/config.h"

namespace berth {

// Offers the config's `devices` and its `cpu_resource` to the kubelet. The agent's loop says what
// is offered, a thread keeps each resource registered, and the Allocator answers the kubelet's
// questions.
class DevicePlugin {
 public:
  // `deliver` is called on the registration thread, and must not block.
  DevicePlugin(const HostRoot& root, std::function<void(Observation)> deliver,
               allocate::PostEvent post);

  // These three are called from the agent's loop, and do not block.
  void offer(const std::shared_ptr<const Config>& config, const NodeState& node, TimePoint now);
  void offer_cpu_tokens(const std::string& resource, allocate::OfferCpuTokens tokens);
  // Fails if the config would take away a device that is in use.
  [[nodiscard]] absl::Status check_reload(const Config& wanted, const NodeState& node,
                                          TimePoint now) const;

 private:
  [[nodiscard]] std::shared_ptr<const Offers> latest() const;
  [[nodiscard]] std::pair<std::string, allocate::OfferCpuTokens> latest_cpu_tokens() const;
  [[nodiscard]] bool may_start(const Config& config, const NodeState& node) const;
  [[nodiscard]] std::vector<DeviceRef> also_held(const NodeState& node, TimePoint now) const;
  void start();
  void run(const std::stop_token& stop);

  std::string directory_;
  std::function<void(Observation)> deliver_;
  allocate::PostEvent post_;
  DeviceOfferTracker offer_tracker_;
  std::shared_ptr<const Config> config_;
  std::shared_ptr<const NodeView> view_;
  std::shared_ptr<const GpuReading> gpus_;
  std::shared_ptr<const KubeletReading> kubelet_;
  TimePoint next_look_;
  bool offers_devices_ = false;
  std::shared_ptr<RecentGrants> grants_ = std::make_shared<RecentGrants>();

  mutable std::mutex mutex_;
  std::shared_ptr<const Offers> offers_ = std::make_shared<const Offers>();
  std::string cpu_resource_;  // Empty until there are tokens to offer.
  allocate::OfferCpuTokens cpu_tokens_;
  Waiter waiter_;
  std::jthread thread_;
};

// The sockets that an agent has, or had when it was killed.
std::vector<std::string> device_plugin_sockets(const HostRoot& root);

// The kubelet uses this directory whatever its --root-dir is.
inline constexpr std::string_view kDevicePluginDirectory = "/var/lib/kubelet/device-plugins";

}  // namespace berth
