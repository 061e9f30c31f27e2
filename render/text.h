#pragma once

// What the commands print by default.

#include <map>
#include <set>
#include <string>

#include "protos/berth.pb.h"

namespace berth::render {

// Colour only ever repeats what the words say.
std::string status(const v1::Node& node, bool colour);
std::string findings(const v1::Node& node, bool colour);
// Each finding, and then how many there are. `places`, if given, has words to end each heading.
std::string finding_lines(const google::protobuf::RepeatedPtrField<v1::Finding>& findings,
                          bool colour, const std::vector<std::string>& places = {});
std::string running_plan(const v1::PlanRunningResponse& plan, bool colour);
std::string topology(const v1::Topology& topology);
// Empty unless the machine has both.
std::string gpu_nic_matrix(const v1::Topology& topology);
std::string owners(const v1::LookupResponse& response);
std::string past_owners(const v1::LookupResponse& response, const std::string& time);
std::string history(const v1::History& history);
std::string noise(const v1::Noise& noise);
std::string container_noise(const v1::ContainerNoise& noise);
std::string profiles(const v1::ProfilesResponse& response);
// The containers that a release could not free.
std::string unreleased(const v1::ReleaseResponse& response);

v1::Explanation explain_pod(const v1::Node& node, const v1::Pod& pod);
std::string explanation(const v1::Explanation& message, bool colour);

// The NUMA nodes, each with its cores by owner, its resources and its devices.
std::string numa_nodes(const v1::Node& node);

// Turns a Watch into lines, leaving out what a person would not call a change.
class WatchLog {
 public:
  std::string lines(const v1::WatchResponse& response);

 private:
  std::map<std::string, std::string> pods_;  // What each holds, by name.
  std::set<std::string> findings_;
};

}  // namespace berth::render
