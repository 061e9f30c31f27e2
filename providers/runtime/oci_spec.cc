#include "providers/runtime/oci_spec.h"

#include "base/json/parse_json.h"
#include "model/cgroup_path.h"

namespace berth {

void read_oci_spec(const runtime::v1::ContainerStatusResponse& status, RuntimeSpec& spec) {
  using nlohmann::json;
  if (!status.info().contains("info")) return;
  const json info = parse_bounded_json(status.info().at("info")).value_or(json());
  RuntimeSpec read = spec;
  try {
    const json& oci = info.at("runtimeSpec");
    const json& on_linux = oci.at("linux");
    read.cgroup = expand_cgroups_path(on_linux.value("cgroupsPath", ""));
    if (oci.contains("process")) {
      read.has_nvidia_variable = false;
      for (const json& variable : oci.at("process").value("env", json::array()))
        read.see_variable(variable.get<std::string>());
    }
    for (const json& device : on_linux.value("devices", json::array()))
      read.see_device(device.value("path", ""));
    const json resources = on_linux.value("resources", json::object());
    const json cpu = resources.value("cpu", json::object());
    read.shares = cpu.value("shares", spec.shares);
    read.quota = cpu.value("quota", spec.quota);
    read.period = cpu.value("period", spec.period);
    read.memory_limit = resources.value("memory", json::object()).value("limit", spec.memory_limit);
    read.stored = {.cpus = CpuSet::parse(cpu.value("cpus", "")).value_or(CpuSet()),
                   .mems = NodeSet::parse(cpu.value("mems", "")).value_or(NodeSet())};
    for (const json& pool : resources.value("hugepageLimits", json::array()))
      read.see_hugepages(pool.value("pageSize", ""), pool.value("limit", std::uint64_t{0}));
  } catch (const json::exception&) {
    return;
  }
  spec = std::move(read);
}

}  // namespace berth
