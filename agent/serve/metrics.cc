#include "agent/serve/metrics.h"

#include <prometheus/metric_family.h>
#include <prometheus/text_serializer.h>

#include <algorithm>
#include <cctype>
#include <sstream>

#include "agent/reconcile/checks/check.h"
#include "agent/reconcile/checks/cpu_holders.h"
#include "agent/reconcile/gpu_use.h"
#include "agent/serve/container_usage.h"
#include "base/os/threads.h"
#include "base/text.h"
#include "model/device_index.h"
#include "model/version.h"

namespace berth {
namespace {

using SeriesLabels = std::vector<prometheus::ClientMetric::Label>;

// One Prometheus metric family. Its destructor writes it out, so only one is in memory at a time.
class Family {
 public:
  Family(std::ostream& page, std::string name, std::string help)
      : page_(&page), name_(std::move(name)), help_(std::move(help)) {}
  Family(const Family&) = delete;
  Family& operator=(const Family&) = delete;

  ~Family() {
    if (series_.empty()) return;
    const auto type =
        name_.ends_with("_total") ? prometheus::MetricType::Counter : prometheus::MetricType::Gauge;
    std::vector<prometheus::MetricFamily> families(1);
    families[0] = {.name = name_, .help = help_, .type = type};
    families[0].metric.reserve(series_.size());
    while (!series_.empty()) {
      auto entry = series_.extract(series_.begin());
      families[0].metric.push_back({.label = std::move(entry.key()),
                                    .counter = {entry.mapped()},
                                    .gauge = {entry.mapped()}});
    }
    prometheus::TextSerializer().Serialize(*page_, families);
  }

  // Two pods can share a name for a moment, and Prometheus would refuse a repeated series.
  template <typename Number>
  void set(SeriesLabels labels, Number value) {
    series_[std::move(labels)] = static_cast<double>(value);
  }
  template <typename Number>
  void set(SeriesLabels labels, const std::optional<Number>& value) {
    if (value) set(std::move(labels), *value);
  }
  void count(SeriesLabels labels) { ++series_[std::move(labels)]; }

 private:
  std::ostream* page_;
  std::string name_;
  std::string help_;
  std::map<SeriesLabels, double> series_;
};

SeriesLabels about(const PodView& pod, const ContainerView& container,
                   const SeriesLabels& more = {}) {
  SeriesLabels labels = {
      {"namespace", pod.ref.namespace_name}, {"pod", pod.ref.name}, {"container", container.name}};
  labels.insert(labels.end(), more.begin(), more.end());
  return labels;
}

std::string text(std::string_view view) { return std::string(view); }

void write_agent(std::ostream& page, const AgentState& agent_state, TimePoint now) {
  const NodeState& state = agent_state.node;
  Family(page, "berth_build_info", "The agent's version.").set({{"version", kVersion}}, 1);
  Family(page, "berth_ready", "Whether the view is fresh.").set({}, state.ready);
  Family(page, "berth_view_revision", "Rises with each change to the view.")
      .set({}, state.view->revision);
  Family(page, "berth_kubelet_settling", "Whether the kubelet has just restarted.")
      .set({}, state.view->kubelet.settling);
  Family(page, "berth_config_last_reload_successful",
         "Whether the last reload of the config worked.")
      .set({}, agent_state.config_ok);
  Family(page, "berth_config_reload_failures_total", "Reloads of the config that failed.")
      .set({}, agent_state.failed_reloads);
  Family(page, "berth_internal_errors_total", "Unexpected errors that the agent has survived.")
      .set({}, exceptions_caught());
  Family failures(page, "berth_source_failures_total", "Reads of the source that failed.");
  Family reads(page, "berth_source_reads_total", "Reads of the source, failed ones included.");
  Family age(page, "berth_source_age_seconds", "Age of the source's last good reading.");
  Family up(page, "berth_source_up", "Whether the last read of the source worked.");
  for (const SourceState& source : state.sources) {
    const SeriesLabels labels = {{"source", text(name_of(source.source))}};
    up.set(labels, source.up);
    if (source.last_good) age.set(labels, to_seconds(now - *source.last_good));
    reads.set(labels, source.reads);
    failures.set(labels, source.failures);
  }
}

void write_nodes(std::ostream& page, const NodeState& state) {
  Family free(page, "berth_numa_memory_free_bytes", "Memory of the NUMA node that is not in use.");
  for (const auto& [node, bytes] : state.free_memory)
    free.set({{"numa_node", std::to_string(node)}}, bytes);
  Family assigned(page, "berth_numa_resource_assigned",
                  "What containers hold: threads, bytes or devices.");
  Family allocatable(page, "berth_numa_resource_allocatable",
                     "What the kubelet may assign, used or not.");
  Family capacity(page, "berth_numa_resource_capacity",
                  "What the NUMA node has: threads, bytes or devices.");
  for (const NumaResource& row : state.view->resources) {
    const SeriesLabels labels = {{"numa_node", row.node ? std::to_string(*row.node) : "unknown"},
                                 {"resource", row.resource}};
    capacity.set(labels, row.capacity);
    allocatable.set(labels, row.allocatable);
    assigned.set(labels, row.assigned);
  }
}

void write_rooms(std::ostream& page, const Rooms& rooms) {
  Family largest(page, "berth_numa_largest_exclusive_request",
                 "The most that one container could get on the NUMA node: threads or bytes.");
  for (const auto& [node, amounts] : rooms) {
    for (const auto& [resource, amount] : amounts)
      largest.set({{"numa_node", std::to_string(node)}, {"resource", resource}}, amount);
  }
}

void write_enforcement(std::ostream& page, const EnforcementView& enforcement,
                       const PlacementStats& stats) {
  Family(page, "berth_enforcement_info", "The mode, and the policy and channel if they are in use.")
      .set({{"mode", text(name_of(enforcement.mode))},
            {"policy", enforcement.policy},
            {"channel", enforcement.channel}},
           1);
  Family pools(page, "berth_pool_cpus", "The number of CPUs in the shared pool.");
  for (const auto& [name, cpus] : enforcement.pools)
    pools.set({{"pool", pool_title(name)}}, cpus.size());
  Family decisions(page, "berth_placement_decisions_total",
                   "Containers that a policy was asked about.");
  // Each series starts at zero, or increase() would miss its first event.
  const auto count_in = [](const auto& counts, const char* key) {
    return counts.contains(key) ? counts.at(key) : 0;
  };
  for (const char* outcome : {"placed", "fell_back", "refused", "timed_out"})
    decisions.set({{"outcome", outcome}}, count_in(stats.decisions, outcome));
  Family updates(page, "berth_container_updates_total",
                 "Updates of running containers through CRI.");
  for (const char* result : {"sent", "failed"})
    updates.set({{"result", result}}, count_in(stats.updates, result));
  if (stats.nri_stalls) {
    Family(page, "berth_nri_stalls_total", "Connections to NRI that kept pods from starting.")
        .set({}, stats.nri_stalls->count);
    Family(page, "berth_nri_stalled_seconds_total", "Time for which those have lasted.")
        .set({}, stats.nri_stalls->seconds);
  }
  if (stats.stages.empty()) return;
  prometheus::MetricFamily times{.name = "berth_placement_duration_seconds",
                                 .help = "Time taken to answer NRI's CreateContainer, by stage.",
                                 .type = prometheus::MetricType::Histogram};
  for (const auto& [stage, timing] : stats.stages) {
    prometheus::ClientMetric& series = times.metric.emplace_back(prometheus::ClientMetric{
        .label = {{"stage", stage}},
        .histogram = {.sample_count = timing.count, .sample_sum = timing.seconds}});
    for (std::size_t i = 0; i < timing.within.size(); ++i)
      series.histogram.bucket.push_back(
          {timing.within.at(i), PlacementStats::kBucketSeconds.at(i)});
  }
  prometheus::TextSerializer().Serialize(page, {times});
}

void write_publishing(std::ostream& page, const PublishStats& stats) {
  Family writes(page, "berth_publish_writes_total",
                "Writes to the API server, or of the feature file.");
  Family up(page, "berth_publish_up", "Whether the last attempt to publish or watch it worked.");
  for (const auto& [what, state] : stats) {
    up.set({{"what", text(what)}}, state.up);
    writes.set({{"what", text(what)}}, state.writes);
  }
}

void write_history(std::ostream& page, const AgentLinks& links) {
  Family(page, "berth_history_up", "Whether the last write of the history worked.")
      .set({}, links.writes_history());
  Family refusals(page, "berth_pod_refusals_total", "Pods that the kubelet has refused to admit.");
  for (const auto& [reason, number] : links.refusals()) refusals.set({{"reason", reason}}, number);
}

void write_profiles(std::ostream& page, const v1::ProfilesResponse& response) {
  Family verdicts(page, "berth_profile_info",
                  "Whether the node can run the profile: now, when_empty, never or unknown.");
  for (const v1::ProfileVerdict& profile : response.profiles())
    verdicts.set({{"profile", profile.name()}, {"verdict", profile.verdict()}}, 1);
}

void write_findings(std::ostream& page, const NodeView& view) {
  Family known(page, "berth_check_known", "Whether the check has the sources that it needs.");
  for (const Check& check : all_checks()) {
    known.set({{"kind", text(check.kind)}},
              std::ranges::count(view.unknown_checks, check.kind, &UnknownCheck::kind) == 0);
  }
  const auto count = [](const std::vector<Finding>& findings, Family&& family) {
    for (const Finding& finding : findings) {
      family.count({{"kind", finding.kind},
                    {"severity", text(name_of(finding.severity))},
                    {"namespace", finding.subject.pod.namespace_name},
                    {"pod", finding.subject.pod.name},
                    {"container", finding.subject.name}});
    }
  };
  count(view.findings, Family(page, "berth_findings", "Open findings."));
  count(view.preview_findings,
        Family(page, "berth_preview_findings", "What a dry run would lead to, if enforced."));
}

// Under dcgm-exporter's names.
void add_claim_labels(const PodView& pod, const DeviceRef& device, SeriesLabels& labels) {
  // A kubelet before 1.31 tells only a CDI name, which has no pool.
  const std::string id = device.resource.empty() ? "" : device.id;
  labels.insert(labels.end(), {{"dra_claim_name", device.claim.value_or("")},
                               {"dra_claim_namespace", pod.ref.namespace_name},
                               {"dra_driver_name", device.resource},
                               {"dra_pool_name", id.substr(0, id.rfind('/'))},
                               {"dra_device_name", id.substr(id.rfind('/') + 1)}});
  if (find_property(device.attributes, "type") != "mig") return;
  labels.insert(labels.end(),
                {{"dra_mig_profile", text(find_property(device.attributes, "profile"))},
                 {"dra_mig_device_uuid", text(find_property(device.attributes, "uuid"))}});
}

void write_containers(std::ostream& page, const NodeView& view) {
  Family owners(page, "berth_gpu_owner_info",
                "Each container that holds the GPU, or a share or slice of it.");
  Family alignment(page, "berth_container_alignment_info",
                   "What a pinned container fits in: numa, socket or none.");
  Family cpus(page, "berth_container_exclusive_cpus",
              "The number of CPUs that the container holds.");
  Family devices(page, "berth_container_device_info", "The devices that the container holds.");
  Family counts(page, "berth_container_devices",
                "The number of device ids that the container holds.");
  for_each_container(view, [&](const PodView& pod, const ContainerView& container) {
    if (!container.cpus.empty()) cpus.set(about(pod, container), container.cpus.size());
    if (container.alignment)
      alignment.set(about(pod, container, {{"alignment", text(name_of(*container.alignment))}}), 1);
    // Some plugins offer each megabyte of a GPU as a device.
    constexpr int kMostIds = 128;
    std::map<std::string_view, int> ids;
    for (const DeviceRef& device : container.devices) {
      const Device* hardware = view.hardware_of(device);
      const std::string uuid = hardware != nullptr ? hardware->gpu.uuid : "";
      counts.set(about(pod, container, {{"resource", device.resource}}), ++ids[device.resource]);
      if (ids[device.resource] <= kMostIds && !is_cpu_token(device)) {
        devices.set(about(pod, container,
                          {{"resource", device.resource},
                           {"device_id", device.id},
                           {"pci_address", device.pci_address},
                           {"uuid", uuid}}),
                    1);
      }
      if (hardware != nullptr && hardware->kind == DeviceKind::kGpu) {
        SeriesLabels labels = about(pod, device.is_uncertain ? ContainerView() : container,
                                    {{"pci_address", device.pci_address}, {"uuid", uuid}});
        // Under dcgm-exporter's name, whose series for a slice have the parent's UUID and this.
        if (const auto instance = gpu_instance_of(device.id, *hardware))
          labels.push_back({"GPU_I_ID", std::to_string(*instance)});
        if (device.claim) add_claim_labels(pod, device, labels);
        owners.set(std::move(labels), 1);
      }
    }
  });
}

void write_gpus(std::ostream& page, const Topology& topology) {
  Family healthy(page, "berth_gpu_healthy",
                 "Whether the GPU's driver reports no fault; absent if unknown.");
  Family memory(page, "berth_gpu_memory_bytes", "The GPU's memory.");
  Family info(page, "berth_gpu_info", "Each GPU of the node.");
  for (const Device& device : topology.devices) {
    if (device.kind != DeviceKind::kGpu) continue;
    SeriesLabels labels = {{"pci_address", device.pci_address}, {"uuid", device.gpu.uuid}};
    memory.set(labels, device.gpu.memory_bytes);
    if (device.gpu.health != Health::kUnknown)
      healthy.set(labels, device.gpu.health == Health::kHealthy);
    labels.insert(labels.end(),
                  {{"vendor", vendor_name(device.vendor_id)},
                   {"product", device.product},
                   {"index", device.gpu.index ? std::to_string(*device.gpu.index) : ""},
                   {"numa_node", device.nodes.empty() ? "unknown" : device.nodes.str()}});
    info.set(std::move(labels), 1);
  }
}

void write_stranded_gpus(std::ostream& page, const NodeView& view) {
  if (!view.kubelet.known) return;
  std::map<int, std::size_t> counts;
  for (const Device& device : view.topology->devices) {
    const NodeSet homes = view.topology->home_nodes(device.nodes);
    if (device.kind == DeviceKind::kGpu && !homes.empty()) counts[homes.first()] = 0;
  }
  for (const StrandedGpus& group : stranded_gpus(view))
    counts[group.nodes.first()] += group.gpus.size();
  Family stranded(page, "berth_gpus_stranded",
                  "Free GPUs whose NUMA node has no CPUs or memory left to give.");
  for (const auto& [node, count] : counts)
    stranded.set({{"numa_node", std::to_string(node)}}, count);
}

void write_usage(std::ostream& page, const NodeState& state) {
  Family waiting(page, "berth_container_cpu_pressure_seconds_total",
                 "Time in which a task waited for a CPU.");
  Family throttled_time(page, "berth_container_cpu_throttled_seconds_total",
                        "Time lost to the CPU limit.");
  Family throttled(page, "berth_container_cpu_throttled_periods_total",
                   "Periods in which the CPU limit was hit.");
  Family periods(page, "berth_container_cpu_periods_total",
                 "Periods of the CPU limit that have passed.");
  Family far(page, "berth_container_memory_far_ratio",
             "The share of its memory on NUMA nodes where it has no device.");
  Family memory(page, "berth_container_numa_memory_bytes",
                "Resident memory or hugepages on the NUMA node.");
  for (const ContainerUsage& entry : container_usage(state)) {
    const SeriesLabels labels = about(*entry.pod, *entry.container);
    for (const auto& [resource, by_node] : entry.resident) {
      for (const auto& [node, bytes] : by_node) {
        memory.set(about(*entry.pod, *entry.container,
                         {{"numa_node", std::to_string(node)}, {"resource", resource}}),
                   bytes);
      }
    }
    far.set(labels, entry.far_from_devices);
    if (const auto& throttling = entry.usage->throttling) {
      periods.set(labels, throttling->periods);
      throttled.set(labels, throttling->throttled_periods);
      throttled_time.set(labels, throttling->throttled_seconds);
    }
    if (entry.usage->pressure) waiting.set(labels, entry.usage->pressure->total_seconds);
  }
}

void write_noise(std::ostream& page, const NodeState& state) {
  if (!state.readings.noise) return;
  Family steal(page, "berth_container_noise_steal_ratio",
               "The share of time that the hypervisor took from its exclusive CPUs.");
  Family interrupts(page, "berth_container_noise_interrupts_per_second",
                    "Devices' interrupts on its exclusive CPUs.");
  Family arrivals(page, "berth_container_noise_foreign_arrivals_per_second",
                  "How often another's task got one of its exclusive CPUs.");
  Family wait(page, "berth_container_noise_wait_ratio",
              "The share of time in which it waited for its exclusive CPUs.");
  for (const CpuHolder& holder : cpu_holders(*state.view)) {
    const auto found = state.readings.noise->containers.find(holder.noise_key());
    if (found == state.readings.noise->containers.end()) continue;
    const ContainerNoise& noise = found->second;
    const SeriesLabels labels =
        about(*holder.pod, holder.container != nullptr ? *holder.container : ContainerView());
    if (noise.waited_seconds) wait.set(labels, *noise.waited_seconds / noise.seconds);
    if (noise.steal_seconds) steal.set(labels, *noise.steal_seconds / noise.seconds);
    arrivals.set(labels, noise.foreign_arrivals_per_second);
    interrupts.set(labels, noise.interrupts_per_second);
  }
}

// label_app_kubernetes_io_name and so on. Of keys that collide, the first wins.
void add_pod_text(const PodView& pod, const Labels& entries, const std::string& prefix,
                  Family& family) {
  if (entries.empty()) return;
  constexpr std::size_t kLongestValue = 256;
  SeriesLabels labels = {{"namespace", pod.ref.namespace_name}, {"pod", pod.ref.name}};
  for (const auto& [key, value] : entries) {
    std::string name = prefix + lower_case(key);
    std::ranges::replace_if(name, [](unsigned char c) { return std::isalnum(c) == 0; }, '_');
    if (std::ranges::count(labels, name, &SeriesLabels::value_type::name) > 0) continue;
    labels.push_back({name, printable(value.substr(0, kLongestValue))});
  }
  family.set(std::move(labels), 1);
}

void write_pod_text(std::ostream& page, const NodeView& view) {
  Family annotations(page, "berth_pod_annotations",
                     "The pod's annotations that export_annotations allows.");
  Family labels(page, "berth_pod_labels", "The pod's labels that export_labels allows.");
  for (const PodView& pod : view.pods) {
    if (!pod.is_active()) continue;
    add_pod_text(pod, pod.labels, "label_", labels);
    add_pod_text(pod, pod.annotations, "annotation_", annotations);
  }
}

}  // namespace

std::string render_metrics(const AgentState& agent_state, const AgentLinks& links, TimePoint now) {
  const NodeView& view = *agent_state.node.view;
  std::ostringstream page;
  write_agent(page, agent_state, now);
  write_nodes(page, agent_state.node);
  write_rooms(page, links.rooms(agent_state.node));
  write_enforcement(page, view.enforcement, links.stats());
  write_publishing(page, links.published());
  write_history(page, links);
  write_profiles(page, links.configured_profiles(agent_state.node));
  write_findings(page, view);
  write_containers(page, view);
  write_gpus(page, *view.topology);
  write_stranded_gpus(page, view);
  write_usage(page, agent_state.node);
  write_noise(page, agent_state.node);
  write_pod_text(page, view);
  return std::move(page).str();
}

}  // namespace berth
