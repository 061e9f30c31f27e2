#include "config/device_resources.h"

#include <re2/re2.h>

#include "config/typed_values.h"

namespace berth {
namespace {

constexpr std::size_t kMostResources = 16;
constexpr int kMostShares = 1000;

DeviceResource read_resource(YamlFile& file, const YamlFile::Entry& item) {
  DeviceResource resource;
  bool named = false;
  const Names keys = {"name",   "vendor", "product",    "pci_id", "driver",
                      "shares", "policy", "monitoring", "nvidia", "ids"};
  file.for_each_key(item, keys, [&](const YamlFile::Entry& entry) {
    named = named || entry.key == "name";
    if (entry.key == "name") read_value(file, entry, resource.name, parse_resource_name);
    if (entry.key == "vendor") read_value(file, entry, resource.vendor, parse_vendor);
    if (entry.key == "product") resource.product = file.pattern(entry);
    if (entry.key == "pci_id") read_pci_ids(file, entry, resource.pci_ids);
    if (entry.key == "driver") resource.driver = file.scalar(entry).value_or("");
    if (entry.key == "shares") read_count(file, entry, 1, kMostShares, resource.shares);
    if (entry.key == "policy") read_choice(file, entry, kPreferenceNames, resource.policy);
    if (entry.key == "monitoring") read_value(file, entry, resource.monitoring, parse_bool);
    if (entry.key == "nvidia") read_choice(file, entry, kNvidiaInjectionNames, resource.nvidia);
    if (entry.key == "ids") read_choice(file, entry, kIdFormNames, resource.ids);
  });
  if (!named) file.complain(item, "a resource needs a name, such as 'name: example.com/gpu'");
  return resource;
}

}  // namespace

absl::StatusOr<std::string> parse_resource_name(const std::string& text) {
  static const RE2 form(
      R"(([a-z0-9](?:[-a-z0-9]*[a-z0-9])?(?:\.[a-z0-9](?:[-a-z0-9]*[a-z0-9])?)*)/[A-Za-z0-9](?:[-\w.]{0,61}[A-Za-z0-9])?)");
  constexpr std::size_t kLongestDomain = 244;
  std::string domain;
  if (RE2::FullMatch(text, form, &domain) && domain.size() <= kLongestDomain &&
      !domain.ends_with("kubernetes.io") && !domain.starts_with("requests."))
    return text;
  return absl::InvalidArgumentError(fmt::format(
      "'{}' is not an extended resource's name, such as example.com/gpu, outside kubernetes.io",
      excerpt(text)));
}

std::vector<DeviceResource> read_device_resources(YamlFile& file, const YamlFile::Entry& list) {
  std::vector<DeviceResource> resources;
  file.for_each_item(list, [&](const YamlFile::Entry& item) {
    if (resources.size() == kMostResources) {
      file.complain(list, fmt::format("devices: more than {} resources", kMostResources));
      return;
    }
    DeviceResource resource = read_resource(file, item);
    if (!resource.name.empty() &&
        std::ranges::count(resources, resource.name, &DeviceResource::name) > 0)
      file.complain(item, resource.name + " is declared twice");
    resources.push_back(std::move(resource));
  });
  return resources;
}

}  // namespace berth
