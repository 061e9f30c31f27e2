#include "providers/dra/checkpoint.h"

#include <boost/crc.hpp>

#include <algorithm>

#include "base/json/parse_json.h"
#include "base/os/files.h"
#include "base/status.h"

namespace berth {
namespace {

using nlohmann::json;

std::uint32_t checksum_of(const std::string& data) {
  boost::crc_32_type crc;
  crc.process_bytes(data.data(), data.size());
  return crc.checksum();
}

// Null if it is absent.
const json& member_of(const json& object, const char* key) {
  static const json absent;
  return object.contains(key) ? object.at(key) : absent;
}

// Go writes an empty list as null.
std::vector<std::string> texts_in(const json& object, const char* key) {
  std::vector<std::string> texts;
  for (const json& text : member_of(object, key))
    texts.push_back(printable(text.get<std::string>()));
  return texts;
}

PreparedClaim parse_claim(const json& entry) {
  PreparedClaim claim{.namespace_name = printable(entry.value("Namespace", "")),
                      .name = printable(entry.value("ClaimName", ""))};
  const json& pods = member_of(entry, "PodUIDs");
  for (const auto& pod : pods.items()) claim.pod_uids.insert(printable(pod.key()));
  const json& drivers = member_of(entry, "DriverState");
  for (const auto& driver : drivers.items()) {
    claim.drivers.insert(printable(driver.key()));
    for (const json& device : driver.value().value("Devices", json())) {
      const std::vector<std::string> requests = texts_in(device, "RequestNames");
      claim.devices.push_back({.claim = claim.name,
                               .driver = printable(driver.key()),
                               .pool = printable(device.value("PoolName", "")),
                               .device = printable(device.value("DeviceName", "")),
                               .cdi_names = texts_in(device, "CDIDeviceIDs"),
                               .requests = {requests.begin(), requests.end()}});
    }
  }
  return claim;
}

absl::StatusOr<std::vector<PreparedClaim>> parse_claims(const std::string& text) {
  ASSIGN_OR_RETURN(const json outer, parse_bounded_json(text));
  if (outer.contains("version") && !outer.contains("Data"))
    return absl::UnimplementedError("it is in the format of an older kubelet");
  const auto& data = outer.at("Data").get_ref<const std::string&>();
  if (outer.at("Checksum") != checksum_of(data))
    return absl::DataLossError("its checksum is wrong");
  ASSIGN_OR_RETURN(const json inner, parse_bounded_json(data));
  std::vector<PreparedClaim> claims;
  if (!inner.is_object()) return absl::DataLossError("its data is not an object");
  for (const json& entry : member_of(inner, "ClaimInfoStateList"))
    claims.push_back(parse_claim(entry));
  std::ranges::sort(claims, {}, [](const PreparedClaim& claim) {
    return std::tie(claim.namespace_name, claim.name);
  });
  return claims;
}

}  // namespace

absl::StatusOr<std::vector<PreparedClaim>> parse_dra_checkpoint(const std::string& text) {
  try {
    auto claims = parse_claims(text);
    if (!claims.ok() && !absl::IsUnimplemented(claims.status()))
      return absl::DataLossError(message_of(claims.status()));
    return claims;
  } catch (const json::exception& error) {
    return absl::DataLossError(printable(error.what()));
  }
}

absl::StatusOr<std::vector<PreparedClaim>> read_dra_checkpoint(const std::string& path) {
  ASSIGN_OR_RETURN(const std::string text, read_file(path));
  return parse_dra_checkpoint(text);
}

std::string print_dra_checkpoint(const std::vector<PreparedClaim>& claims) {
  json list = json::array();
  for (const PreparedClaim& claim : claims) {
    json entry = {{"Namespace", claim.namespace_name}, {"ClaimName", claim.name}};
    for (const std::string& uid : claim.pod_uids) entry["PodUIDs"][uid] = json::object();
    for (const std::string& driver : claim.drivers)
      entry["DriverState"][driver]["Devices"] = nullptr;
    for (const ClaimedDevice& device : claim.devices)
      entry["DriverState"][device.driver]["Devices"].push_back(
          {{"PoolName", device.pool},
           {"DeviceName", device.device},
           {"RequestNames", device.requests},
           {"CDIDeviceIDs", device.cdi_names}});
    list.push_back(std::move(entry));
  }
  const std::string data = json{
      {"kind", "DRACheckpoint"},
      {"apiVersion", "checkpoint.dra.kubelet.k8s.io/v1"},
      {"ClaimInfoStateList",
       std::move(list)}}.dump();
  return json{{"Data", data}, {"Checksum", checksum_of(data)}}.dump() + '\n';
}

}  // namespace berth
