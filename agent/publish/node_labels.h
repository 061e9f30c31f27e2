#pragma once

#include <optional>

#include "agent/reconcile/node_state.h"
#include "config/config.h"

namespace berth::publish {

// What is true of the node, as valid labels. Nothing while that is not known. `present` is what
// was published before.
std::optional<Labels> labels_for(const NodeState& node, const Config& config,
                                 const Labels& present);

// As lines of KEY=VALUE. Those that begin with # are skipped.
std::string to_lines(const Labels& labels);
Labels from_lines(std::string_view text);

// Whether Berth could have set this label. Other labels under berth.dev/ are the admin's.
bool is_our_label(std::string_view key);

// "GH100 [H100 SXM5]" gives "GH100-H100-SXM5".
std::string as_label_value(std::string_view text);

}  // namespace berth::publish
