#include "agent/plugins/device/device_plugin.h"

#include <fmt/format.h>

#include "agent/allocate/kubelet_holdings.h"
#include "base/os/directory_watch.h"
#include "base/os/log.h"
#include "base/os/threads.h"
#include "providers/kubelet/checkpoints.h"

namespace berth {
namespace {

using namespace std::chrono_literals;

void log_health(const Offers& before, const Offers& after) {
  for (const auto& [name, resource] : after.resources) {
    const auto old = before.resources.find(name);
    for (const auto& [address, device] : resource.devices) {
      const bool was_offered =
          old != before.resources.end() && old->second.devices.contains(address);
      if (device.fault == (was_offered ? old->second.devices.at(address).fault : "")) continue;
      if (device.fault.empty())
        log::info(fmt::format("{} {} is healthy again", name, address));
      else
        log::warning(fmt::format("{} {} is unhealthy: {}", name, address, device.fault));
    }
  }
}

}  // namespace

DevicePlugin::DevicePlugin(const HostRoot& root, std::function<void(Observation)> deliver,
                           allocate::PostEvent post)
    : directory_(root.resolve(kDevicePluginDirectory)),
      deliver_(std::move(deliver)),
      post_(std::move(post)) {}

std::shared_ptr<const Offers> DevicePlugin::latest() const {
  const std::lock_guard lock(mutex_);
  return offers_;
}

// Without the kubelet's lists, Berth cannot see what other plugins advertise. But after a boot the
// kubelet admits pods that need Berth's devices before its lists are complete, so resources that
// Berth advertised before are advertised again at once.
bool DevicePlugin::may_start(const Config& config, const NodeState& node) const {
  if (!node.has_tried(Source::kGpu) || !node.has_tried(Source::kNvml)) return false;
  if (node.view->kubelet.known) return true;
  auto before = read_registered_devices(directory_ + '/' + kDeviceCheckpointName)
                    .value_or(RegisteredDevices());
  return std::ranges::any_of(config.devices, [&](const DeviceResource& resource) {
    return std::ranges::any_of(before[resource.name], is_own_id);
  });
}

// The kubelet's checkpoint also has init containers' devices, and is there before its lists are.
std::vector<DeviceRef> DevicePlugin::also_held(const NodeState& node, TimePoint now) const {
  std::vector<DeviceRef> held = grants_->all(now);
  // It keeps the entries of pods that have gone, until the kubelet next allocates.
  if (node.readings.kubelet && node.ready && !node.view->kubelet.settling) {
    for (const AllocatedDevice& device :
         checkpointed_devices(*node.view, node.readings.kubelet->state))
      held.push_back(device.ref);
    return held;
  }
  const DeviceCheckpoint checkpoint =
      node.readings.kubelet
          ? node.readings.kubelet->state.device_checkpoint.value_or(DeviceCheckpoint())
          : read_device_checkpoint(directory_ + '/' + kDeviceCheckpointName)
                .value_or(DeviceCheckpoint());
  for (const auto& [uid, containers] : checkpoint.entries) {
    for (const auto& [name, devices] : containers)
      held.insert(held.end(), devices.begin(), devices.end());
  }
  return held;
}

void DevicePlugin::offer(const std::shared_ptr<const Config>& config, const NodeState& node,
                         TimePoint now) {
  offers_devices_ = offers_devices_ || (!config->devices.empty() && may_start(*config, node));
  if (!offers_devices_) return;
  const auto before = latest();
  if (config == config_ && node.view == view_ && node.readings.gpu == gpus_ &&
      node.readings.kubelet == kubelet_ && now < next_look_)
    return;
  view_ = node.view;
  gpus_ = node.readings.gpu;
  kubelet_ = node.readings.kubelet;
  const bool reloaded = std::exchange(config_, config) != config;
  next_look_ = now + 10s;
  const auto after = std::make_shared<const Offers>(
      offer_tracker_.step(config->devices, node, also_held(node, now), now));
  {
    const std::lock_guard lock(mutex_);
    offers_ = after;
  }
  log_health(*before, *after);
  for (const DeviceResource& resource : config->devices) {
    if (reloaded && !after->resources.contains(resource.name))
      log::warning(resource.name + " has no device to offer here; berth topology lists the GPUs");
  }
  if (reloaded || *after != *before) waiter_.wake();
  start();
}

void DevicePlugin::offer_cpu_tokens(const std::string& resource, allocate::OfferCpuTokens tokens) {
  {
    const std::lock_guard lock(mutex_);
    cpu_resource_ = resource;
    cpu_tokens_ = std::move(tokens);
  }
  waiter_.wake();
  start();
}

std::pair<std::string, allocate::OfferCpuTokens> DevicePlugin::latest_cpu_tokens() const {
  const std::lock_guard lock(mutex_);
  return {cpu_resource_, cpu_tokens_};
}

void DevicePlugin::start() {
  if (!thread_.joinable())
    thread_ = start_thread("berth-devices", [this](const std::stop_token& stop) { run(stop); });
}

absl::Status DevicePlugin::check_reload(const Config& wanted, const NodeState& node,
                                        TimePoint now) const {
  return check_nothing_is_taken_away(
      *latest(),
      DeviceOfferTracker(offer_tracker_).step(wanted.devices, node, also_held(node, now), now),
      *node.view);
}

void DevicePlugin::run(const std::stop_token& stop) {
  std::map<std::string, PluginEndpoint> endpoints;
  std::optional<PluginEndpoint> cpu_endpoint;
  DirectoryWatch watch;
  std::shared_ptr<const Offers> reported_offers;
  absl::Status reported_status;
  TimePoint next_report;
  while (!stop.stop_requested()) {
    const auto offers = latest();
    const auto& resources = offers->resources;
    std::erase_if(endpoints, [&](const auto& entry) { return !resources.contains(entry.first); });
    watch.watch({directory_});
    static_cast<void>(watch.changed_names());
    absl::Status status;
    if (const std::string name = latest_cpu_tokens().first; !cpu_endpoint && !name.empty())
      cpu_endpoint.emplace(
          directory_, name,
          answers_for_cpu_tokens([this] { return latest_cpu_tokens().second; }, post_));
    if (cpu_endpoint) status.Update(cpu_endpoint->keep_registered(false, stop));
    for (const auto& [name, resource] : resources) {
      const auto answers = answers_for_devices(name, [this] { return latest(); }, grants_, post_);
      PluginEndpoint& endpoint =
          endpoints.try_emplace(name, directory_, name, answers).first->second;
      status.Update(endpoint.keep_registered(resource.contested, stop));
    }
    // Each report wakes the main loop, so one with nothing new is sent only now and then.
    if (offers != reported_offers || status != reported_status || Clock::now() >= next_report) {
      reported_offers = offers;
      reported_status = status;
      next_report = Clock::now() + 10s;
      deliver_({.source = Source::kDevicePlugin,
                .began = Clock::now(),
                .readings = {.device_plugin =
                                 std::make_shared<const DevicePluginReading>(offers->report)},
                .status = status,
                .valid_for = 5min});
    }
    waiter_.wait_until(stop, Clock::now() + 1s, {watch.descriptor()});
  }
}

std::vector<std::string> device_plugin_sockets(const HostRoot& root) {
  const std::string directory = root.resolve(kDevicePluginDirectory);
  std::vector<std::string> paths;
  for (std::string name : list_directory(directory)) {
    // A restarted kubelet deletes the socket, and leaves its lock.
    if (name.starts_with('.') && name.ends_with(".lock"))
      name = name.substr(1, name.rfind('.') - 1);
    if (PluginEndpoint::is_socket_name(name))
      paths.push_back(fmt::format("{}/{}", directory, name));
  }
  return paths;
}

}  // namespace berth
