#pragma once

#include <map>
#include <mutex>
#include <string>
#include <vector>

#include "demo/machine.h"
#include "demo/simulated_kubelet.h"
#include "model/placement.h"
#include "protos/cri.pb.h"
#include "tests/support/scripted_nri.h"

namespace berth::test {

// Where a container's processes are.
enum class Processes : std::uint8_t {
  kInItsCgroup,
  kBesideEmptyCgroup,  // As under gVisor.
  kElsewhere,          // It has no cgroup, as under Kata.
};

struct PodScript {
  std::string name;
  std::string uid;  // By default, a new one.
  int milli = 0;    // A whole number of CPUs makes it Guaranteed.
  std::vector<int> gpus;
  Words cpu_tokens;  // Ids of berth.dev/cpu.
  Labels annotations;
  Words env;
  bool gpu_nodes = true;     // Else a hook is to bring its GPUs.
  bool inscrutable = false;  // Its status cannot be had.
  CpuSet kubelet_cpus;
  std::int64_t memory = std::int64_t{1} << 30U;
  int slots = 0;                // The first so many ids of offer_slots().
  bool listed = true;           // By the kubelet.
  bool updates_hang = false;    // Through CRI.
  Duration clock_ahead{};       // Of its creation time.
  Words containers = {"main"};  // Those that the kubelet lists.
  int pod_milli = 0;            // Of spec.resources: the limit of each of its containers.
  int grace_seconds = 600;
  std::string handler;
  Processes processes = Processes::kInItsCgroup;
  CpuSet foreign_cpus;            // That another NRI plugin sets.
  std::vector<int> claimed_gpus;  // Through the DRA claim "gpus".
};

// A node whose kubelet pins nothing, and whose runtime does as it is told, through NRI and CRI.
// Like containerd, it loses an update to a container that is being started. It has the locks of
// containerd or CRI-O, as `runtime_name` says, and counts a stall wherever those would hold up
// pods.
class ScriptedNode {
 public:
  // What the OCI runtime makes of an update that lifts a quota. Old crun is 1.21 under systemd.
  enum class QuotaUpdates : std::uint8_t { kTaken, kAsOldCrun, kIgnored };

  struct Container {
    std::string id;
    ContainerState state = ContainerState::kCreated;
    int milli = 0;
    std::int64_t created_ns = 0;
    Pin stored;
    Pin first;  // What its first instruction saw.
    Pin cgroup;
    Labels env;
    int updates = 0;
    bool is_stopping = false;
  };

  explicit ScriptedNode(const demo::Machine& machine = {.cores_per_node = 8});
  ScriptedNode(const ScriptedNode&) = delete;
  ScriptedNode& operator=(const ScriptedNode&) = delete;
  ~ScriptedNode();

  // Admits the pod, and starts its one container, "main".
  Container run(const PodScript& script);
  void admit(const PodScript& script);
  // Fails as the plugin does.
  absl::Status create(const std::string& pod, const std::string& name = "main",
                      std::optional<int> milli = {});
  void start(const std::string& pod, const std::string& name = "main");
  void stop(const std::string& pod, const std::string& name = "main");
  // The kubelet has called StopContainer, and the container goes on running until stop().
  void begin_stop(const std::string& pod);
  // The kubelet no longer lists it, as after a static pod's file is removed.
  void unlist(const std::string& pod);
  void remove(const std::string& pod);
  void restart_sandbox(const std::string& pod);
  // It vanishes from the lists, and keeps running.
  void forget(const std::string& pod);
  // It stays in the lists and keeps running, under the key `as`, while a new pod takes its name.
  void supersede(const std::string& pod, const std::string& as);
  // As another writer would.
  void write_cpus(const std::string& pod, const CpuSet& cpus);

  Container get(const std::string& pod, const std::string& name = "main");
  [[nodiscard]] bool comes_to(const std::string& pod, const std::string& cpus);
  // Under the runtime's lock.
  void with_nri(const std::function<void(ScriptedNri&)>& action);
  bool nri_connected();
  // Makes that many ids of example.com/slot allocatable, beside the GPUs and these tokens.
  void offer_slots(int count, const Words& cpu_tokens = {});
  // Writes the kubelet's config, which also reserves the first core.
  void set_topology_policy(const std::string& policy) const;
  void set_cpu_policy(const std::string& policy) const;
  void set_config(const std::string& text) const {
    must(write_file(root() + "/config.yaml", text));
  }

  [[nodiscard]] const std::string& root() const { return root_.path(); }
  [[nodiscard]] std::string state_dir() const { return root() + "/state"; }
  [[nodiscard]] std::string cgroup_directory(const std::string& pod);
  [[nodiscard]] Words flags() const;
  demo::SimulatedKubelet& kubelet() { return kubelet_; }

  // Set these before an agent starts.
  std::string runtime_name = "containerd";
  std::string version = "1.7.24~ds1";
  bool writes_device_checkpoint = false;
  QuotaUpdates quota_updates = QuotaUpdates::kTaken;
  bool fails_creations = false;          // After the plugins have answered, as for a bad mount.
  bool has_other_cgroup_driver = false;  // Than the kubelet: it puts cgroups outside kubepods.
  bool other_plugin_is_later = false;    // The one that sets `foreign_cpus`, than Berth.
  // Called under the lock after each change of a cgroup, with all that run, by pod.
  std::function<void(const std::map<std::string, const Container*>&)> on_change;
  Duration last_create{};  // How long the plugin took.

 private:
  struct Pod {
    PodScript script;
    std::string uid;
    std::int64_t created_ns = 0;
    std::map<std::string, Container> containers;

    [[nodiscard]] bool guaranteed() const {
      return script.pod_milli > 0 || (script.milli > 0 && script.milli % 1000 == 0);
    }
    [[nodiscard]] std::string cgroup() const {
      return (guaranteed() ? "/kubepods/pod" : "/kubepods/burstable/pod") + uid;
    }
  };

  [[nodiscard]] static nri_api::Event event_of(const Pod& pod, const std::string& name = "");
  [[nodiscard]] static std::string oci_info(const Pod& pod, const Container& container);
  std::pair<Pod*, std::string> find(const std::string& container_id);
  void apply(const std::string& container_id, const Pin& pin,
             std::optional<std::int64_t> quota_in_force = {});
  void update_through_cri(const runtime::v1::UpdateContainerResourcesRequest& request,
                          const rpc::CallPtr& call);
  [[nodiscard]] bool is_stopping() const;
  void write_cgroup(const Pod& pod, const Container& container);
  void publish_list();
  void write_device_checkpoint() const;
  void serve_cri();

  TemporaryDirectory root_;
  demo::Machine machine_;
  std::mutex mutex_;
  std::map<std::string, Pod> pods_;
  int serial_ = 0;
  demo::SimulatedKubelet kubelet_;
  demo::SimulatedServer cri_;
  std::optional<ScriptedNri> nri_;
};

}  // namespace berth::test
