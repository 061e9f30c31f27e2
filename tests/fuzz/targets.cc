// A libFuzzer target for each of our parsers; FUZZ_TARGET names the one to run. Besides not
// crashing, what is accepted must print as something that reads back the same.

#include <boost/crc.hpp>
#include <sys/mman.h>

#include <cstdlib>
#include <functional>

#include "agent/actuate/irqbalance.h"
#include "agent/allocate/device_ids.h"
#include "agent/allocate/ledger.h"
#include "agent/plan/manifest/manifests.h"
#include "base/json/parse_json.h"
#include "base/os/environment.h"
#include "base/rpc/entry_cache.h"
#include "base/rpc/unordered_digest.h"
#include "base/text.h"
#include "config/config_file.h"
#include "config/profile_file.h"
#include "fleet/label_selector.h"
#include "model/cgroup_path.h"
#include "model/cpu_tokens.h"
#include "model/device_index.h"
#include "model/dra_drivers.h"
#include "protos/cri.pb.h"
#include "protos/pod_request.h"
#include "providers/api/api_objects.h"
#include "providers/api/dra_objects.h"
#include "providers/api/refused_pods.h"
#include "providers/dra/cdi_specs.h"
#include "providers/dra/checkpoint.h"
#include "providers/kubelet/command_line.h"
#include "providers/kubelet/settings.h"
#include "providers/ledger/ledger.h"
#include "providers/noise/kernel_counters.h"
#include "providers/runtime/log_links.h"
#include "providers/snapshot/formats.h"
#include "qrm/planner.h"
#include "tests/support/machines.h"

namespace berth::test {
namespace {

void must_hold(bool condition) {
  if (!condition) std::abort();
}

// Its one rule allows every annotation.
const std::shared_ptr<const qrm::Engine>& open_engine() {
  static const auto engine = [] {
    qrm::Rule rule;
    for (const std::string_view key : qrm::askable_keys()) rule.allow[std::string(key)] = {};
    return std::make_shared<const qrm::Engine>(
        make_engine(make_topology({}), {.policy = "pools", .rules = {rule}}, 2));
  }();
  return engine;
}

void cpu_lists(const std::string& text) {
  if (const auto cpus = CpuSet::parse(text); cpus.ok())
    must_hold(CpuSet::parse(cpus->str()).value() == *cpus);
}

void quantities(const std::string& text) {
  if (const auto amount = Quantity::parse(text); amount.ok())
    must_hold(Quantity::parse(amount->str()).value() == *amount);
  if (const auto time = parse_time(text); time.ok()) format_time(*time);
  if (const auto threshold = parse_threshold(text, kGiB); threshold.ok() && text.ends_with('%'))
    must_hold(*threshold <= Quantity(kGiB));
  if (const auto time = parse_duration(text); time.ok()) format_duration(*time);
  if (const auto bytes = parse_bytes(text); bytes.ok()) format_bytes(*bytes);
  if (const auto speed = qrm::parse_megabits(text); speed.ok()) qrm::format_megabits(*speed);
}

void device_ids(const std::string& text) {
  static const DeviceIndex index(*open_engine()->machine().topology);
  if (const Device* device = index.resolve(text))
    must_hold(index.resolve(device->pci_address) == device);
  names_hardware(text);
  AnnotationFacts facts;
  facts.see_annotation(kHamiDevicesAnnotation, text);
  for (const auto& uuids : facts.hami_gpus) must_hold(!uuids.empty());
  gpu_instance_of(text, {});
  if (const auto own = OwnId::parse(text)) must_hold(own->str() == text);
  if (const auto token = CpuToken::parse(text)) must_hold(CpuToken::parse(token->str()) == token);
  if (const auto address = normalise_pci_address(text))
    must_hold(normalise_pci_address(*address) == address);
  if (const auto id = PciId::parse(text); id.ok()) must_hold(PciId::parse(id->str()).ok());
}

void cgroup_paths(const std::string& text) {
  const std::string path = expand_cgroups_path(text);
  must_hold(path.empty() ||
            (path.starts_with('/') && (path + '/').find("/../") == std::string::npos));
  if (const auto owner = cgroup_owner(text))
    must_hold(parse_qos_class(owner->qos_class).has_value());
}

// A link's name, then its target on the next line.
void log_links(const std::string& text) {
  const std::size_t end = text.find('\n');
  const auto link = parse_log_link(text.substr(0, end), text.substr(end + 1));
  if (!link) return;
  for (const std::string& word : {link->pod.name, link->container.name, link->container.id})
    must_hold(printable(word) == word);
}

// Lines of KEY=VALUE.
void annotations(const std::string& text) {
  PodSpec pod = make_pod("p", "cpu=4 memory=1Gi gpu=1 nic=1");
  for (const std::string_view line : split(text, '\n')) {
    const std::size_t equals = std::min(line.find('='), line.size());
    pod.annotations.emplace(line.substr(0, equals), line.substr(std::min(equals + 1, line.size())));
  }
  qrm::State state;
  if (!open_engine()->admit(pod, state).admitted) must_hold(state == qrm::State());
}

void manifests(const std::string& text) {
  const auto read = read_manifests({{"fuzz", text}});
  if (!read.ok() || read->pods.empty()) return;
  if (const auto pod = to_spec(read->pods[0]); pod.ok())
    qrm::Planner(*open_engine(), {}, {}, nullptr).admit(*pod);
}

void configs(const std::string& text) {
  static const Config defaults = default_config();
  Config config = defaults;
  if (read_config_text("fuzz", text, config).ok()) qrm::find_dead_entries(config.policies);
  read_profile_file("fuzz", text).IgnoreError();
}

// As a file, and also as a body, since the fuzzer will not find a checksum.
void ledgers(const std::string& text) {
  static const int file = ::memfd_create("ledger", 0);
  must_hold(::ftruncate(file, 0) == 0 &&
            ::pwrite(file, text.data(), text.size(), 0) == std::ssize(text));
  read_ledger("/proc/self/fd/" + std::to_string(file)).IgnoreError();
  ledger::Ledger message;
  if (!message.ParseFromString(
          text.substr(text.starts_with("berth-ledger") ? text.find('\n') + 1 : 0)))
    return;
  const auto reading = to_reading(message);
  if (!reading.ok()) return;
  const allocate::Ledger ledger({.engine = open_engine()}, *reading);
  must_hold(to_reading(to_message(ledger.to_save())).ok());
}

void snapshots(const std::string& text) {
  if (const auto table = parse_cgroups(text); table.ok())
    must_hold(parse_cgroups(print_cgroups(*table)).ok());
  parse_cri(text, {}).IgnoreError();
  rpc::unordered_digest(text, {{1, {{.field = 2, .packed = true}}}});
}

void kubelet_settings(const std::string& text) {
  if (KubeletSettings settings; merge_kubelet_config("fuzz", text, settings).ok()) {
    KubeletSettings again;
    must_hold(merge_kubelet_config("fuzz", to_yaml(settings), again).ok());
  }
  std::vector<std::string> k3s;
  merge_k3s_arguments(text, k3s).IgnoreError();
  for (const auto& arguments :
       {arguments_in_environment_file(text), arguments_in_microk8s_file(text), k3s}) {
    KubeletCommandLine line;
    line.add(arguments);
    KubeletSettings settings;
    apply_kubelet_flags(line.flags, settings);
  }
}

void cdi_specs(const std::string& text) { parse_cdi_spec(text).IgnoreError(); }

// The input is tried as the whole file, and as the data inside one whose checksum is right.
void dra_checkpoint(const std::string& text) {
  parse_dra_checkpoint(text).IgnoreError();
  const std::string data = printable(text);
  boost::crc_32_type crc;
  crc.process_bytes(data.data(), data.size());
  const auto claims =
      parse_dra_checkpoint(nlohmann::json{{"Data", data}, {"Checksum", crc.checksum()}}.dump());
  if (claims.ok() && !parse_dra_checkpoint(print_dra_checkpoint(*claims)).ok()) std::abort();
  for (const DraDriver& driver : known_dra_drivers()) {
    if (driver.hardware_name != nullptr) driver.hardware_name(text);
  }
  DeviceClass device_class;
  add_selector(text, device_class);
}

void api_objects(const std::string& text) {
  ApiReading reading;
  try {
    parse_bounded_list(text, "items", [&](const nlohmann::json& item) {
      reading.node = read_api_node(item);
      reading.published_devices = read_resource_slice(item).devices;
      reading.device_classes = std::vector{read_device_class(item)};
      read_allocation(item);
      read_refused_pod(item);
      if (auto pod = read_api_pod(item)) reading.pods.push_back(*std::move(pod));
    }).IgnoreError();
  } catch (const nlohmann::json::exception&) {
    return;  // ListWatch catches these too.
  }
  to_reading(to_message(reading)).IgnoreError();
}

void selectors(const std::string& text) {
  if (const auto selector = fleet::parse_label_selector(text); selector.ok())
    fleet::selects(*selector, {{"a", "1"}});
}

void times(const std::string& text) {
  const WallTime now = WallTime() + std::chrono::hours(500'000);
  if (const auto time = parse_past_time(text, now, absl::UTCTimeZone()); time.ok())
    must_hold(*time >= WallTime());
}

void kernel_counters(const std::string& text) {
  parse_cpu_arrivals(text);
  parse_proc_stat(text);
  parse_thread_counters(text);
  parse_thread_facts(text);
  parse_irqbalance_setup(text).IgnoreError();
  if (const auto cpus = parse_cpu_mask(text)) must_hold(*CpuSet::parse(cpus->str()) == *cpus);
}

// Entry by entry, a list must be as long as it is whole, also the second time.
void replies(const std::string& bytes) {
  namespace cri = runtime::v1;
  cri::ListPodSandboxResponse whole;
  const bool is_valid = rpc::parse_lenient(bytes, whole);
  rpc::EntryCache<cri::PodSandbox, std::string> cache;
  for (int round = 0; round < 2; ++round) {
    const auto ids =
        cache.parse(bytes, [](const cri::PodSandbox& sandbox) { return sandbox.id(); });
    if (is_valid && ids.ok()) must_hold(std::ssize(*ids) == whole.items_size());
  }
}

void archives(const std::string& bytes) {
  unpack_archive(bytes).IgnoreError();
  const FilesByName files = {{"a", bytes}};
  must_hold(*unpack_archive(*pack_archive(files)) == files);
}

}  // namespace
}  // namespace berth::test

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace berth::test;
  static const auto target = std::map<std::string, void (*)(const std::string&)>{
      {"cpu-lists", cpu_lists},
      {"quantities", quantities},
      {"device-ids", device_ids},
      {"cgroup-paths", cgroup_paths},
      {"log-links", log_links},
      {"annotations", annotations},
      {"manifests", manifests},
      {"configs", configs},
      {"ledger", ledgers},
      {"snapshots", snapshots},
      {"kubelet-settings", kubelet_settings},
      {"cdi-specs", cdi_specs},
      {"api-objects", api_objects},
      {"selectors", selectors},
      {"times", times},
      {"archives", archives},
      {"replies", replies},
      {"dra-checkpoint", dra_checkpoint},
      {"kernel-counters",
       kernel_counters}}.at(berth::environment_variable("FUZZ_TARGET"));
  target(std::string(reinterpret_cast<const char*>(data), size));
  return 0;
}
