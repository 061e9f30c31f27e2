#pragma once

#include <map>

#include "agent/serve/agent_links.h"
#include "agent/serve/view_store.h"
#include "base/http/server.h"

namespace berth {

inline constexpr std::string_view kSnapshotPage = "/snapshot.tar.gz";

// What the listener serves.
class Pages {
 public:
  explicit Pages(const AgentLinks& links) : links_(&links) {}

  // Only the probes may be asked for on more than one thread.
  HttpReply at(std::string_view path, const AgentState& agent_state);

 private:
  struct Recent {
    TimePoint valid_until;
    std::string version;  // Of the view that it shows.
    HttpReply reply;
  };

  const AgentLinks* links_;
  // The pages that hold the whole node are made at most once a second, however many ask.
  std::map<std::string, Recent, std::less<>> recent_;
};

}  // namespace berth
