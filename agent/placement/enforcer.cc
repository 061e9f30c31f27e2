// What the Enforcer's two threads share.

#include "agent/placement/enforcer.h"

#include <algorithm>

#include "agent/allocate/inventory.h"
#include "agent/placement/release.h"
#include "base/status.h"

namespace berth {

TimePoint Enforcer::Inputs::read_at(Source source) const {
  const SourceState* found = node.find(source);
  return found == nullptr ? TimePoint() : found->last_good.value_or(TimePoint());
}

bool Enforcer::Inputs::is_up(Source source) const {
  return node.find(source) != nullptr && node.find(source)->up;
}

Enforcer::~Enforcer() {
  {
    const std::lock_guard lock(inputs_mutex_);
    stopping_ = true;
    stop_.request_stop();
  }
  inputs_changed_.notify_all();
  waiter_.wake();
  if (rounds_.joinable()) rounds_.join();
  if (nri_.joinable()) nri_.join();
}

void Enforcer::offer(std::shared_ptr<const Config> config, const NodeState& node) {
  const bool needed = is_needed(*config);
  const bool enforcing = config->mode == Mode::kEnforce;
  {
    Inputs next{.config = std::move(config), .node = node};
    const std::lock_guard lock(inputs_mutex_);
    const bool news =
        next.config != inputs_.config || node.view != inputs_.node.view ||
        next.read_at(Source::kRuntime) != inputs_.read_at(Source::kRuntime) ||
        (awaits_kubelet_ && next.read_at(Source::kKubelet) != inputs_.read_at(Source::kKubelet));
    inputs_ = std::move(next);
    if (news && rounds_.joinable()) waiter_.wake();
  }
  inputs_changed_.notify_all();
  if (needed && !rounds_.joinable()) rounds_ = std::thread([this] { run_rounds(); });
  if (enforcing && !nri_.joinable()) nri_ = std::thread([this] { run_nri(); });
}

Enforcer::Inputs Enforcer::inputs() const {
  const std::lock_guard lock(inputs_mutex_);
  return inputs_;
}

std::optional<WallTime> Enforcer::nri_since() const {
  const std::lock_guard lock(inputs_mutex_);
  return nri_since_;
}

PlacementStats Enforcer::stats() const {
  const std::lock_guard lock(inputs_mutex_);
  return stats_;
}

void Enforcer::count_update(const absl::Status& result) {
  const std::lock_guard lock(inputs_mutex_);
  ++stats_.updates[result.ok() ? "sent" : "failed"];
}

std::unique_ptr<PluginCalls> Enforcer::plugin_calls(const Config& config,
                                                    TimePoint deadline) const {
  if (links_.plugins == nullptr) return nullptr;
  return std::make_unique<PluginCalls>(*links_.plugins,
                                       std::min(config.plugin_timeout, kLongestWait), deadline);
}

// `admitted` is a time by which the kubelet had admitted its pod.
std::optional<Arrival> Enforcer::arrive(RuntimeSpec container, const Inputs& in, TimePoint admitted,
                                        bool manages_memory) {
  const NodeView& view = *in.node.view;
  const bool fresh = in.read_at(Source::kKubelet) >= admitted;
  KubeletGift gift = find_gift(container, view, fresh, std::nullopt);
  if (!gift.staying || !gift.staying->contains(container.ref.name))
    gift = find_gift(container, view, fresh, gate_.device_checkpoint());
  const auto tree = CgroupTree::find(root_);
  return make_arrival(std::move(container), std::move(gift), *view.topology,
                      tree.ok() ? &*tree : nullptr, manages_memory);
}

absl::Status Enforcer::refresh_engine(const Inputs& in, const KubeletGate::Verdict& verdict,
                                      const std::vector<DeviceRef>& more) {
  const NodeView& view = *in.node.view;
  const auto add_missing = [](const std::vector<DeviceRef>& offers, std::vector<DeviceRef>& to) {
    const std::size_t before = to.size();
    for (const DeviceRef& offer : offers) {
      if (std::ranges::none_of(to, [&](const DeviceRef& one) {
            return one.id == offer.id && one.resource == offer.resource;
          }))
        to.push_back(offer);
    }
    return to.size() > before;
  };
  qrm::Inventory inventory = inventory_;
  const bool outdated = inventory_view_ != in.node.view || inventory_config_ != in.config ||
                        !engine_status_.ok() || in.node.node_labels;
  if (outdated) {
    inventory = inventory_of(view, verdict.settings);
    if (view.allocatable && !view.kubelet.settling) unlisted_offers_.clear();
    add_missing(unlisted_offers_, inventory.devices);
  }
  const bool grown = add_missing(more, inventory.devices);
  if (grown) add_missing(more, unlisted_offers_);
  if (!outdated && !grown && settings_.manages_memory == verdict.manages_memory)
    return engine_status_;

  Placer::Settings settings{.engine = settings_.engine,
                            .dry_run = in.config->mode == Mode::kDryRun,
                            .update_hooked = in.config->update_gpu_containers,
                            .manages_memory = verdict.manages_memory};
  const auto use = [&](const qrm::Section& section) -> absl::Status {
    if (settings.engine && inventory == inventory_ &&
        settings.engine->machine().topology == view.topology &&
        settings.engine->section() == section)
      return absl::OkStatus();
    ASSIGN_OR_RETURN(qrm::Engine engine, qrm::Engine::make(section, view.topology, inventory));
    settings.engine = std::make_shared<const qrm::Engine>(std::move(engine));
    return absl::OkStatus();
  };
  const qrm::Section* section = in.config->section_for(*view.topology, in.node.node_labels.get());
  engine_status_ =
      section != nullptr
          ? use(*section)
          : absl::InvalidArgumentError(
                in.config->watches_node() && !in.node.node_labels
                    ? "the policies depend on the Node's labels, which are yet to be read"
                    : "no section of the config's policies fits this node");
  // The policy that it has is better than none.
  if (!engine_status_.ok() && placer_) use(settings_.engine->section()).IgnoreError();
  inventory_ = std::move(inventory);
  inventory_view_ = in.node.view;
  inventory_config_ = in.config;
  if (placer_ && settings != settings_) placer_->configure(settings);
  settings_ = std::move(settings);
  return engine_status_;
}

// Returns the number to wait for.
std::uint64_t Enforcer::save() {
  if (placer_ && writer_ && std::exchange(saved_version_, placer_->version()) != placer_->version())
    saved_number_ = writer_->submit(placer_->ledger());
  return saved_number_;
}

void Enforcer::stand_down() {
  save();
  placer_.reset();
  const std::lock_guard lock(inputs_mutex_);
  nri_socket_.clear();
}

absl::StatusOr<v1::ReleaseResponse> Enforcer::release_all() {
  const std::lock_guard no_round(round_mutex_);
  const Inputs in = inputs();
  if (!in.config) return absl::UnavailableError("the agent is still starting");
  std::optional<std::vector<Placement>> placements;
  if (in.config->mode == Mode::kEnforce) RETURN_IF_ERROR(mark_released(in.config->state_dir));
  std::shared_ptr<LedgerWriter> writer;
  {
    const Turn turn(*this);
    if (placer_ && !settings_.dry_run) placements = placer_->ledger().placements;
    stand_down();
    writer.swap(writer_);
  }
  writer.reset();
  Descriptor lock = std::exchange(ledger_lock_, {});
  waiter_.wake();
  if (!placements) {
    lock = {};
    return undo_ledger(in.node, *in.config);
  }
  for (const Placement& placed : *placements) {
    for (const std::string& resource : placed.allocation.plugins) {
      if (links_.plugins != nullptr)
        links_.plugins->remove_pod(resource, placed.allocation.owner.pod.uid);
    }
  }
  return undo_placements(*placements, in.node, *in.config);
}

}  // namespace berth
