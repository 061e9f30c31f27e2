#pragma once

// What `berth fleet` prints.

#include <map>
#include <string>

#include "protos/fleet.pb.h"

namespace berth::render {

std::string fleet_status(const v1::FleetStatus& status);
std::string fleet_check(const v1::FleetCheck& check, bool colour);
std::string fleet_check_json(const v1::FleetCheck& check);
std::string fleet_plan(const v1::FleetPlan& plan);
// One line of JSON for a node, to be kept in place of its plan.
std::string node_plan_json(const std::string& node, const v1::PlanResponse& plan);
// `nodes` has those lines, by node.
std::string fleet_plan_json(const v1::FleetPlan& plan,
                            const std::map<std::string, std::string>& nodes);
// Empty if there are none.
std::string unreachable_nodes(const google::protobuf::RepeatedPtrField<v1::UnreachableNode>& nodes);

}  // namespace berth::render
