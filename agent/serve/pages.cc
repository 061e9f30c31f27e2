#include "agent/serve/pages.h"

#include <fmt/format.h>

#include "agent/serve/metrics.h"
#include "agent/serve/node_message.h"
#include "base/status.h"
#include "render/html.h"
#include "render/json.h"

namespace berth {
namespace {

constexpr std::string_view kNodePage = "/node.json";
// The loop publishes about once a second.
constexpr std::chrono::seconds kLongestSilence(10);

HttpReply probe(const AgentState& agent_state, bool needs_kubelet) {
  if (Clock::now() - agent_state.published > kLongestSilence)
    return {.status = 503, .body = "the agent's loop is stuck\n"};
  if (needs_kubelet && !agent_state.node.ready)
    return {.status = 503, .body = kubelet_error(agent_state.node) + '\n'};
  return {.body = "ok\n"};
}

// A version string that the node map polls, so that it fetches the node only after a change.
std::string version_of(const NodeState& state) {
  // Tells runs of the agent apart, since revisions start again after a restart.
  static const auto run = Clock::now().time_since_epoch().count();
  std::string version = fmt::format("{:x}-{}-{:d}", run, state.view->revision, state.ready);
  for (const SourceState& source : state.sources) version += source.up ? '1' : '0';
  return version + '\n';
}

// A stale node must not pass for one that is fine.
HttpReply snapshot_page(const AgentState& agent_state, const AgentLinks& links) {
  if (HttpReply readiness = probe(agent_state, true); readiness.status != 200) return readiness;
  auto archive = links.snapshot(agent_state.node);
  if (!archive.ok()) return {.status = 503, .body = message_of(archive.status()) + '\n'};
  return {.body = *std::move(archive), .content_type = "application/gzip"};
}

// Nothing if there is no such page.
std::optional<HttpReply> page_of_whole_node(std::string_view path, const AgentState& agent_state,
                                            const AgentLinks& links) {
  if (path == kSnapshotPage) return snapshot_page(agent_state, links);
  if (path == "/") {
    return HttpReply{
        .body = render::node_map(to_message(agent_state.node, Clock::now()),
                                 std::chrono::system_clock::now(), render::MapKind::kLive),
        .content_type = "text/html; charset=utf-8"};
  }
  if (path != kNodePage) return std::nullopt;
  return HttpReply{.body = render::json_line(to_message(agent_state.node, Clock::now())),
                   .content_type = "application/json"};
}

}  // namespace

HttpReply Pages::at(std::string_view path, const AgentState& agent_state) {
  if (is_probe(path)) return probe(agent_state, path == "/readyz");
  std::erase_if(
      recent_, [now = Clock::now()](const auto& entry) { return entry.second.valid_until <= now; });
  if (path == "/metrics") {
    return {.body = render_metrics(agent_state, *links_, Clock::now()),
            .content_type = "text/plain; version=0.0.4; charset=utf-8"};
  }
  if (!links_->serves_pages())
    return {.status = 403,
            .body = "serve_pages is off, so there are only /metrics, /healthz and /readyz\n"};
  if (path == "/version") {
    // So that the map of an agent that hangs does not look live.
    if (HttpReply liveness = probe(agent_state, false); liveness.status != 200) return liveness;
    // It must not be newer than the node that a client fetches next, or that client misses a
    // change.
    const auto node = recent_.find(kNodePage);
    return {.body = node != recent_.end() ? node->second.version : version_of(agent_state.node)};
  }
  if (const auto made = recent_.find(path); made != recent_.end()) return made->second.reply;
  const std::optional<HttpReply> reply = page_of_whole_node(path, agent_state, *links_);
  if (!reply)
    return {.status = 404, .body = "not found; there are /, /metrics, /healthz and /readyz\n"};
  if (reply->status == 200)
    recent_[std::string(path)] = {Clock::now() + std::chrono::seconds(1),
                                  version_of(agent_state.node), *reply};
  return *reply;
}

}  // namespace berth
