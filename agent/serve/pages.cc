#include "agent/serve/pages.h"

#include <fmt/format.h>

#include "agent/serve/metrics.h"
#include "agent/serve/node_message.h"
#include "base/status.h"
#include "render/html.h"
#include "render/json.h"

namespace berth {
namespace {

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

}  // namespace

HttpReply page(std::string_view path, const AgentState& agent_state, const AgentLinks& links) {
  if (path == "/metrics") {
    return {.body = render_metrics(agent_state, links, Clock::now()),
            .content_type = "text/plain; version=0.0.4; charset=utf-8"};
  }
  if (is_probe(path)) return probe(agent_state, path == "/readyz");
  if (!links.serves_pages())
    return {.status = 403,
            .body = "serve_pages is off, so there are only /metrics, /healthz and /readyz\n"};
  if (path == kSnapshotPage) return snapshot_page(agent_state, links);
  if (path == "/") {
    return {.body = render::node_map(to_message(agent_state.node, Clock::now())),
            .content_type = "text/html; charset=utf-8"};
  }
  if (path == "/node.json") {
    return {.body = render::json_line(to_message(agent_state.node, Clock::now())),
            .content_type = "application/json"};
  }
  if (path == "/version") return {.body = version_of(agent_state.node)};
  return {.status = 404, .body = "not found; there are /, /metrics, /healthz and /readyz\n"};
}

}  // namespace berth
