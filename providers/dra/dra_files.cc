#include "providers/dra/dra_files.h"

#include "base/status.h"
#include "model/dra_drivers.h"
#include "providers/dra/checkpoint.h"
#include "providers/dra/device_nodes.h"

namespace berth {

bool DraFiles::refresh(const std::string& kubelet_directory, DraState& state) {
  const bool new_claims = refresh_checkpoint(kubelet_directory + '/' + kDraCheckpointName, state);
  const bool new_drivers = refresh_drivers(kubelet_directory + "/plugins_registry", state);
  const bool new_specs = refresh_specs(new_claims, state);
  if (new_claims || new_specs) {
    state.damaged_files = specs_.damaged();
    if (!checkpoint_damage_.ok())
      state.damaged_files[kDraCheckpointName] = message_of(checkpoint_damage_);
  }
  return new_claims || new_drivers || new_specs;
}

bool DraFiles::refresh_checkpoint(const std::string& path, DraState& state) {
  const FileIdentity file = identify(path).value_or(FileIdentity());
  if (checkpoint_file_ == file) return false;
  auto claims = read_dra_checkpoint(path);
  const bool is_damaged = absl::IsDataLoss(claims.status());
  // Any other failure may pass while the file stays as it is.
  if (claims.ok() || is_damaged || absl::IsNotFound(claims.status()) ||
      absl::IsUnimplemented(claims.status()))
    checkpoint_file_ = file;
  const absl::Status damage = is_damaged ? claims.status() : absl::OkStatus();
  auto read = claims.ok() ? std::optional(*std::move(claims)) : std::nullopt;
  if (read == state.claims && damage == checkpoint_damage_) return false;
  has_seen_claims_ = has_seen_claims_ || (read && !read->empty());
  state.claims = std::move(read);
  checkpoint_damage_ = damage;
  return true;
}

// A driver's socket there is named "<driver>-reg.sock" or alike. CSI drivers have theirs there too,
// so only the names that Berth knows count.
bool DraFiles::refresh_drivers(const std::string& registry, DraState& state) {
  const FileIdentity folder = identify(registry).value_or(FileIdentity());
  if (std::exchange(registry_, folder) == folder) return false;
  std::set<std::string> drivers;
  for (const std::string& socket : list_directory(registry)) {
    for (const DraDriver& driver : known_dra_drivers()) {
      const std::string name(driver.name);
      if (socket.ends_with(".sock") && (socket.starts_with(name + '-') || socket == name + ".sock"))
        drivers.insert(name);
    }
  }
  return std::exchange(state.registered_drivers, drivers) != drivers;
}

bool DraFiles::refresh_specs(bool claims_have_changed, DraState& state) {
  // For a spec that is written in place, which no folder shows.
  constexpr std::chrono::seconds kScanInterval(30);
  constexpr std::chrono::seconds kIntervalAfterDamage(2);
  const TimePoint now = Clock::now();
  if (!has_seen_claims_ ||
      (!claims_have_changed && now < scan_specs_at_ && !specs_.has_a_folder_changed()))
    return false;
  const bool has_changed = specs_.refresh();
  // A spec that has just turned out damaged may have been caught while it was written.
  scan_specs_at_ =
      now + (has_changed && !specs_.damaged().empty() ? kIntervalAfterDamage : kScanInterval);
  if (!has_changed) return false;
  const auto earlier = std::exchange(state.cdi_devices, specs_.devices());
  const auto known = std::exchange(state.pci_addresses, {});
  std::set<std::string> changed_nodes;
  for (const auto& [name, device] : state.cdi_devices) {
    if (const auto was = earlier.find(name); was == earlier.end() || was->second != device) {
      changed_nodes.insert(device.nodes.begin(), device.nodes.end());
      continue;
    }
    for (const std::string& node : device.nodes) {
      if (const auto entry = known.find(node); entry != known.end())
        state.pci_addresses.insert(*entry);
    }
  }
  // A node's number may have gone to another device since an earlier claim had it.
  for (const std::string& node : changed_nodes) {
    state.pci_addresses.erase(node);
    if (auto addresses = pci_addresses_of_node(root_, node); !addresses.empty())
      state.pci_addresses[node] = std::move(addresses);
  }
  return true;
}

facts::Dra to_message(const DraState& state) {
  facts::Dra message;
  for (const auto& [name, device] : state.cdi_devices) {
    facts::Dra::CdiDevice& entry = (*message.mutable_cdi_devices())[name];
    entry.mutable_nodes()->Add(device.nodes.begin(), device.nodes.end());
    entry.set_cpus(device.cpus.str());
  }
  for (const auto& [node, addresses] : state.pci_addresses)
    (*message.mutable_pci_addresses())[node].mutable_values()->Add(addresses.begin(),
                                                                   addresses.end());
  message.mutable_registered_drivers()->Add(state.registered_drivers.begin(),
                                            state.registered_drivers.end());
  message.mutable_damaged_files()->insert(state.damaged_files.begin(), state.damaged_files.end());
  return message;
}

DraState to_reading(const facts::Dra& message) {
  DraState state{.registered_drivers = {message.registered_drivers().begin(),
                                        message.registered_drivers().end()},
                 .damaged_files = {message.damaged_files().begin(), message.damaged_files().end()}};
  for (const auto& [name, entry] : message.cdi_devices())
    state.cdi_devices[name] = {.nodes = {entry.nodes().begin(), entry.nodes().end()},
                               .cpus = CpuSet::parse(entry.cpus()).value_or(CpuSet())};
  for (const auto& [node, addresses] : message.pci_addresses())
    state.pci_addresses[node] = {addresses.values().begin(), addresses.values().end()};
  return state;
}

}  // namespace berth
