#include "protos/profile_messages.h"

#include <algorithm>

#include "base/status.h"
#include "base/text.h"

namespace berth {

v1::Profile to_message(const Profile& profile) {
  v1::Profile message;
  message.set_name(printable(profile.name));
  message.set_description(printable(profile.description));
  if (profile.vendor) message.set_vendor(PciId{.vendor = *profile.vendor}.str().substr(0, 4));
  message.set_product(printable(profile.product));
  message.set_not_product(printable(profile.not_product));
  for (const PciId& id : profile.pci_ids) message.add_pci_ids(id.str());
  message.set_count(profile.count);
  message.set_memory_bytes(profile.memory_bytes);
  message.set_link(std::string(kLinkNames.at(static_cast<std::size_t>(profile.link))));
  message.set_cpus(profile.cpus);
  message.set_generic(profile.is_generic);
  return message;
}

absl::StatusOr<Profile> to_profile(const v1::Profile& message) {
  const auto* const link =
      std::ranges::find(kLinkNames, message.link().empty() ? "any" : message.link());
  if (link == kLinkNames.end())
    return absl::InvalidArgumentError("there is no link '" + excerpt(message.link()) + '\'');
  if (message.count() < 0 || message.count() > Profile::kMostGpus || message.cpus() < 0 ||
      message.cpus() > kMaxId)
    return absl::InvalidArgumentError("its count or CPUs are out of range");
  Profile profile{.name = message.name(),
                  .description = message.description(),
                  .product = message.product(),
                  .not_product = message.not_product(),
                  .count = std::max(message.count(), 1),
                  .memory_bytes = message.memory_bytes(),
                  .link = static_cast<Link>(link - kLinkNames.begin()),
                  .cpus = message.cpus(),
                  .is_generic = message.generic()};
  if (!message.vendor().empty()) {
    ASSIGN_OR_RETURN(profile.vendor, parse_vendor(message.vendor()));
  }
  for (const std::string& id : message.pci_ids()) {
    ASSIGN_OR_RETURN(profile.pci_ids.emplace_back(), PciId::parse(id));
  }
  return profile;
}

}  // namespace berth
