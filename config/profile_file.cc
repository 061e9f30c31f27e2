#include "config/profile_file.h"

#include <fmt/ranges.h>
#include <re2/re2.h>

#include "base/status.h"
#include "base/units.h"
#include "config/typed_values.h"

namespace berth {
namespace {

using Item = YamlFile::Entry;

absl::StatusOr<std::string> parse_product(const std::string& text) {
  if (text.empty())
    return absl::InvalidArgumentError("expected an RE2 expression, or a list of them");
  RETURN_IF_ERROR(word_pattern(text).status());
  return text;
}

// A bare 80 means gigabytes to its writer, and would let any GPU pass.
absl::StatusOr<std::uint64_t> parse_gpu_memory(const std::string& text) {
  ASSIGN_OR_RETURN(const std::uint64_t bytes, parse_bytes(text));
  if (bytes == 0 || bytes >= kMiB) return bytes;
  return absl::InvalidArgumentError(
      fmt::format("'{}' is less than 1Mi; give a unit, as in 80G", excerpt(text)));
}

Profile read_profile(YamlFile& file, const Item& item) {
  Profile profile;
  file.for_each_key(item,
                    {"name", "vendor", "product", "pci_id", "count", "memory", "link", "cpus"},
                    [&](const Item& entry) {
                      if (entry.key == "name") profile.name = file.scalar(entry).value_or("");
                      if (entry.key == "vendor")
                        read_value(file, entry, profile.vendor, parse_vendor);
                      if (entry.key == "product") {
                        const auto product =
                            parse_product(fmt::format("{}", fmt::join(file.scalars(entry), "|")));
                        if (file.check(entry, product.status())) profile.product = *product;
                      }
                      if (entry.key == "pci_id") read_pci_ids(file, entry, profile.pci_ids);
                      if (entry.key == "count")
                        read_count(file, entry, 1, Profile::kMostGpus, profile.count);
                      if (entry.key == "memory")
                        read_value(file, entry, profile.memory_bytes, parse_gpu_memory);
                      if (entry.key == "link") read_choice(file, entry, kLinkNames, profile.link);
                      if (entry.key == "cpus") read_count(file, entry, 0, kMaxId, profile.cpus);
                    });
  if (profile.name.empty()) file.complain(item, "a profile needs a name");
  return profile;
}

// "H100_NVL" is a product that has the word H100, and later NVL. The later words come in any order,
// and "RTX4090" may be two. "L4, L40" is either.
std::string expression_of_gpu_tag(const std::string& tag) {
  constexpr std::size_t kMostShuffled = 4;
  constexpr std::size_t kLongest = 256;
  const std::string lower = lower_case(tag.substr(0, kLongest));
  std::vector<std::string> options;
  for (const std::string_view model : split(lower, ',')) {
    std::string text(model);
    RE2::GlobalReplace(&text, "[^a-z0-9]+", " ");
    RE2::GlobalReplace(&text, "([a-z]{3})([0-9])", R"(\1[-_\\s]?\2)");
    std::vector<std::string_view> parts = words(text);
    if (parts.empty() || parts[0] == "generic") continue;
    const bool shuffled = parts.size() <= kMostShuffled;
    if (shuffled) std::sort(parts.begin() + 1, parts.end());
    do {
      options.push_back(fmt::format("{}", fmt::join(parts, "[^a-z0-9](?:.*[^a-z0-9])?")));
    } while (shuffled && std::next_permutation(parts.begin() + 1, parts.end()));
  }
  return fmt::format("{}", fmt::join(options, "|"));
}

// "2330:10de", "2335:10de, 233b:10de" or "20B2".
absl::Status take_device_ids(const std::string& text, Profile& profile) {
  for (const std::string_view part : split(text, ',')) {
    const bool bare = part.find(':') == std::string_view::npos;
    ASSIGN_OR_RETURN(const PciId id, PciId::parse((bare ? "10de:" : "") + std::string(part)));
    profile.pci_ids.push_back(id);
  }
  return absl::OkStatus();
}

// Manifests tell an A10 from an A100 by a look-ahead, which RE2 lacks: "^NVIDIA-A10(?!0).*".
absl::Status take_product_regex(const std::string& text, Profile& profile) {
  std::string before;
  std::string excluded;
  std::string after;
  if (!RE2::FullMatch(text, R"(([^|]*)\(\?!([^()]*)\)([^|]*))", &before, &excluded, &after))
    before = text;
  if (!excluded.empty()) {
    ASSIGN_OR_RETURN(profile.not_product,
                     parse_product(fmt::format("{}(?:{}).*", before, excluded)));
  }
  ASSIGN_OR_RETURN(profile.product, parse_product(before + after));
  return absl::OkStatus();
}

Profile read_nim_profile(YamlFile& file, const Item& item, const std::string& id) {
  Profile profile{.name = id, .vendor = kVendorNvidia};
  std::map<std::string, std::string> tags;
  std::map<std::string, int> degrees = {{"tp", 1}, {"pp", 1}, {"number_of_gpus", 1}, {"n_gpus", 1}};
  const auto read_tag = [&](const Item& tag) {
    tags[tag.key] = tag.value.Scalar();
    if (tags[tag.key].empty()) return;
    if (degrees.contains(tag.key)) read_count(file, tag, 0, Profile::kMostGpus, degrees[tag.key]);
    if (tag.key == "gpu_device" || tag.key == "device_id")
      file.check(tag, take_device_ids(tags[tag.key], profile));
    if (tag.key == "min_vram_per_device_gb")
      read_value(file, tag, profile.memory_bytes,
                 [](const std::string& text) { return parse_bytes(text + 'G'); });
    if (tag.key == "product_name_regex")
      file.check(tag, take_product_regex(tags[tag.key], profile));
  };
  file.for_each_key(item, {}, [&](const Item& entry) {
    if (entry.key == "id") profile.name = file.scalar(entry).value_or("");
    if (entry.key == "tags") file.for_each_key(entry, {}, read_tag);
  });
  if (profile.name.empty()) file.complain(item, "a NIM profile needs an id");
  // The id is exact, and the name is not: "A100" is also the card with half the memory.
  if (const std::string gpu = expression_of_gpu_tag(tags["gpu"]);
      !gpu.empty() && profile.pci_ids.empty())
    profile.product += profile.product.empty() ? gpu : '|' + gpu;
  profile.is_generic =
      profile.product.empty() && profile.pci_ids.empty() && profile.memory_bytes == 0;
  profile.count = std::clamp(std::max({degrees["tp"] * std::max(degrees["pp"], 1),
                                       degrees["number_of_gpus"], degrees["n_gpus"]}),
                             1, Profile::kMostGpus);
  std::vector<std::string> parts;
  for (const std::string key :
       {"llm_engine", "backend", "gpu", "precision", "tp", "pp", "profile"}) {
    if (!tags[key].empty())
      parts.push_back((degrees.contains(key) ? key : "") + excerpt(tags[key]));
  }
  profile.description = fmt::format("{}", fmt::join(parts, " "));
  return profile;
}

bool has_key(const YAML::Node& node, const char* key) {
  return node.IsMap() && node[key].IsDefined();
}

class ProfileList {
 public:
  ProfileList(YamlFile& file, std::size_t most) : file_(&file), most_(most) {}

  void add(const Item& item, const std::string& id = "") {
    if (profiles_.size() == most_) {
      if (!std::exchange(full_, true))
        file_->complain(item, fmt::format("more than {} profiles", most_));
      return;
    }
    const bool is_nim = has_key(item.value, "tags") || has_key(item.value, "workspace");
    Profile profile = is_nim ? read_nim_profile(*file_, item, id) : read_profile(*file_, item);
    if (!profile.name.empty() && std::ranges::count(profiles_, profile.name, &Profile::name) > 0)
      file_->complain(item, fmt::format("profile '{}' is listed twice", excerpt(profile.name)));
    profiles_.push_back(std::move(profile));
  }

  void add_all(const Item& list) {
    file_->for_each_item(list, [&](const Item& item) { add(item); });
  }

  [[nodiscard]] const std::vector<Profile>& profiles() const { return profiles_; }

 private:
  YamlFile* file_;
  std::size_t most_;
  bool full_ = false;
  std::vector<Profile> profiles_;
};

}  // namespace

std::vector<Profile> read_labelled_profiles(YamlFile& file, const YamlFile::Entry& list) {
  constexpr std::size_t kMostLabelled = 100;
  static const RE2 label(R"(|[A-Za-z0-9](?:[-\w.]{0,49}[A-Za-z0-9])?)");
  ProfileList found(file, kMostLabelled);
  file.for_each_item(list, [&](const Item& item) {
    found.add(item);
    if (const std::string& name = found.profiles().back().name; !RE2::FullMatch(name, label))
      file.complain(item, fmt::format("'{}' cannot be part of a label: use up to 51 letters, "
                                      "digits, and '-', '_' or '.' between them",
                                      excerpt(name)));
  });
  return found.profiles();
}

absl::StatusOr<std::vector<Profile>> read_profile_file(const std::string& name,
                                                       const std::string& text) {
  YamlFile file(name);
  ProfileList found(file, kMostProfiles);
  const auto read_document = [&](const Item& document) {
    if (!document.value.IsMap()) {
      found.add_all(document);
    } else if (has_key(document.value, "name") && !has_key(document.value, "profiles")) {
      found.add(document);
    } else {
      // The first manifests map each id to its profile; later ones have a list.
      file.for_each_key(document, {}, [&](const Item& entry) {
        if (entry.key == "profiles" || entry.key == "manifest")
          found.add_all(entry);
        else if (has_key(entry.value, "tags"))
          found.add(entry, entry.key);
      });
    }
  };
  file.for_each_document(text, read_document, kMostValuesInCommand);
  RETURN_IF_ERROR(file.result());
  if (found.profiles().empty())
    return absl::InvalidArgumentError(
        name + ": has no profiles; expected a list of them, or a NIM model manifest");
  return found.profiles();
}

}  // namespace berth
