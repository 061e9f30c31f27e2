#include "config/policy_file.h"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <algorithm>

#include "base/text.h"
#include "config/typed_values.h"
#include "qrm/pools/pools.h"

namespace berth {
namespace {

using Entry = YamlFile::Entry;

class SectionReader {
 public:
  explicit SectionReader(YamlFile& file) : file_(&file) {}

  qrm::Section read(const Entry& item) {
    section_.line = item.line();
    // Read the policy first, wherever its key stands: it decides what the other keys may hold.
    std::vector<Entry> rest;
    file_->for_each_key(item,
                        {"policy", "mode", "nodes", "options", "pools", "nic_speeds", "rules"},
                        [&](const Entry& entry) {
                          if (entry.key == "policy")
                            read_policy(entry);
                          else if (entry.key == "mode")
                            read_choice(*file_, entry, kModeNames, section_.mode.emplace());
                          else if (entry.key == "nodes")
                            read_nodes(entry);
                          else
                            rest.push_back(entry);
                        });
    // Nodes that only observe need no policy.
    if (section_.policy.empty() && (section_.mode != Mode::kObserve || !rest.empty()))
      file_->complain(item, "the section needs a policy, such as 'policy: closest'");
    if (kind_ == nullptr) return section_;
    for (const Entry& entry : rest) {
      if (entry.key == "options") read_options(entry);
      if (entry.key == "pools")
        file_->for_each_key(entry, {}, [&](const Entry& pool) { read_pool(pool); });
      if (entry.key == "nic_speeds")
        file_->for_each_key(entry, {}, [&](const Entry& speed) { read_speed(speed); });
      if (entry.key == "rules")
        file_->for_each_item(entry, [&](const Entry& rule) { read_rule(rule); });
    }
    file_->check({.key = "options", .mark = item.mark}, section_.make_policy().status());
    return section_;
  }

 private:
  void read_policy(const Entry& entry) {
    section_.policy = file_->scalar(entry).value_or("?");
    kind_ = qrm::find_policy(section_.policy);
    Names names;
    for (const qrm::PolicyKind& kind : qrm::all_policies()) names.push_back(kind.name);
    if (kind_ == nullptr) file_->complain(entry, unknown_name("policy", section_.policy, names));
  }

  qrm::LabelPatterns read_labels(const Entry& entry) {
    qrm::LabelPatterns labels;
    file_->for_each_key(entry, {},
                        [&](const Entry& label) { labels[label.key] = file_->pattern(label); });
    return labels;
  }

  void read_nodes(const Entry& nodes) {
    file_->for_each_key(nodes, {"name", "gpu_product", "labels"}, [&](const Entry& entry) {
      if (entry.key == "name") section_.node_name = file_->pattern(entry);
      if (entry.key == "gpu_product") section_.gpu_product = file_->pattern(entry);
      if (entry.key == "labels") section_.node_labels = read_labels(entry);
    });
  }

  void read_options(const Entry& options) {
    Names names;
    for (const qrm::Option& option : kind_->options) names.push_back(option.name);
    file_->for_each_key(options, names, [&](const Entry& entry) {
      const auto text = file_->scalar(entry);
      if (text &&
          file_->check(
              entry,
              std::ranges::find(kind_->options, entry.key, &qrm::Option::name)->check(*text)))
        section_.options[entry.key] = *text;
    });
  }

  void read_pool(const Entry& pool) {
    if (!heeds(pool, "pool") || !file_->check(pool, qrm::check_name(pool.key))) return;
    if (pool.key == qrm::kReclaimedPool || pool.key == qrm::kSystemPool)
      file_->complain(pool, pool.key + ": only shared pools have limits");
    qrm::PoolLimits& limits = section_.pools[pool.key];
    file_->for_each_key(pool, {"min_cpus", "max_cpus"}, [&](const Entry& entry) {
      int cpus = 1;
      read_count(*file_, entry, 0, kMaxId, cpus);
      if (entry.key == "min_cpus")
        limits.min_cpus = cpus;
      else
        limits.max_cpus = cpus;
    });
    if (limits.max_cpus && *limits.max_cpus < std::max(1, limits.min_cpus))
      file_->complain(pool, pool.key + ": max_cpus is below min_cpus, or 0");
  }

  void read_speed(const Entry& entry) {
    const auto device = Pattern::compile(entry.key);
    const auto megabits = qrm::parse_megabits(file_->scalar(entry).value_or("0"));
    if (file_->check(entry, device.status()) && file_->check(entry, megabits.status()))
      section_.nic_speeds.push_back({*device, *megabits});
  }

  bool heeds(const Entry& where, std::string_view key) {
    if (std::ranges::count(kind_->keys, key) > 0) return true;
    file_->complain(where, fmt::format("policy {} has no use for {}", kind_->name, key));
    return false;
  }

  void read_rule(const Entry& item) {
    constexpr std::size_t kMostRules = 1000;
    if (section_.rules.size() == kMostRules) {
      file_->complain({.mark = YAML::Mark()}, "a section has more than 1000 rules");
      return;
    }
    qrm::Rule rule{.line = item.line()};
    Names keys = {"match", "name", "allow", "external", "on_failure"};
    keys.insert(keys.end(), qrm::askable_keys().begin(), qrm::askable_keys().end());
    std::vector<Entry> asked;
    file_->for_each_key(item, keys, [&](const Entry& entry) {
      if (entry.key == "name")
        rule.name = excerpt(file_->scalar(entry).value_or(""));
      else if (entry.key == "match")
        read_match(entry, rule);
      else if (entry.key == "allow")
        read_allow(entry, rule);
      else if (entry.key == "external")
        read_external(entry, rule);
      else if (entry.key == "on_failure")
        read_on_failure(entry, rule);
      else
        asked.push_back(entry);
    });
    for (const Entry& entry : asked) read_key(entry, rule);
    if (rule.treatment.cpu_class > CpuClass::kDedicated && section_.policy != "pools")
      file_->complain(
          item, fmt::format("class {} needs policy pools", name_of(*rule.treatment.cpu_class)));
    section_.rules.push_back(std::move(rule));
  }

  void read_match(const Entry& match, qrm::Rule& rule) {
    file_->for_each_key(match, {"namespace", "pod", "container", "labels", "qos"},
                        [&](const Entry& entry) {
                          if (entry.key == "namespace") rule.namespace_name = file_->pattern(entry);
                          if (entry.key == "pod") rule.pod = file_->pattern(entry);
                          if (entry.key == "container") rule.container = file_->pattern(entry);
                          if (entry.key == "qos") rule.qos = file_->pattern(entry);
                          if (entry.key == "labels") rule.labels = read_labels(entry);
                        });
  }

  // A list of keys, or keys with the values that are allowed.
  void read_allow(const Entry& allow, qrm::Rule& rule) {
    if (allow.value.IsMap()) {
      file_->for_each_key(allow, qrm::askable_keys(), [&](const Entry& entry) {
        if (heeds(entry, entry.key)) rule.allow[entry.key] = file_->pattern(entry);
      });
      return;
    }
    for (const std::string& key : file_->scalars(allow)) {
      if (std::ranges::count(qrm::askable_keys(), key) == 0)
        file_->complain(allow, unknown_name("key", key, qrm::askable_keys()));
      else if (heeds(allow, key))
        rule.allow[key] = Pattern();
    }
  }

  void read_external(const Entry& entry, qrm::Rule& rule) {
    for (const std::string& resource : file_->scalars(entry)) {
      if (resource != kCpuResource && resource != kMemoryResource &&
          resource.find('/') == std::string::npos)
        file_->complain(
            entry,
            fmt::format("external: '{}' is not cpu, memory or a resource such as example.com/fpga",
                        excerpt(resource)));
      if (std::ranges::count(rule.treatment.external, resource) == 0)
        rule.treatment.external.push_back(resource);
    }
  }

  void read_on_failure(const Entry& entry, qrm::Rule& rule) {
    const std::string text = file_->scalar(entry).value_or("share");
    rule.treatment.must_place = text == "fail";
    if (text != "fail" && text != "share")
      file_->complain(entry, fmt::format("on_failure: '{}' is not share or fail", excerpt(text)));
  }

  void read_key(const Entry& entry, qrm::Rule& rule) {
    const bool external = !rule.treatment.external.empty();
    if (!external && !heeds(entry, entry.key)) return;
    const auto text = entry.key == "groups" ? groups_as_json(entry) : file_->scalar(entry);
    if (!text || !file_->check(entry, qrm::set_key(entry.key, *text, rule.treatment))) return;
    if (external && (entry.key != "align" || (*text != "numa" && *text != "none")))
      file_->complain(entry, entry.key + ": beside external, a rule can only have align: numa");
  }

  // So that a rule's groups and an annotation's are read by the same code.
  std::string groups_as_json(const Entry& list) {
    auto groups = nlohmann::json::array();
    file_->for_each_item(list, [&](const Entry& item) {
      nlohmann::json& group = groups.emplace_back(nlohmann::json::object());
      file_->for_each_key(item, {}, [&](const Entry& entry) {
        group[printable(entry.key)] = printable(file_->scalar(entry).value_or(""));
      });
    });
    return groups.dump();
  }

  YamlFile* file_;
  qrm::Section section_;
  const qrm::PolicyKind* kind_ = nullptr;
};

}  // namespace

std::vector<qrm::Section> read_sections(YamlFile& file, const Entry& list) {
  std::vector<qrm::Section> sections;
  file.for_each_item(list, [&](const Entry& item) {
    YAML::Node alone;
    alone["policies"].push_back(YAML::Clone(item.value));
    sections.emplace_back(SectionReader(file).read(item)).text = YAML::Dump(alone);
  });
  return sections;
}

}  // namespace berth
