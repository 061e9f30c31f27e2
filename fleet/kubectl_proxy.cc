#include "fleet/kubectl_proxy.h"

#include <fmt/format.h>

#include <csignal>

#include "base/http/local_client.h"
#include "base/json/parse_json.h"
#include "base/os/unix_socket.h"
#include "base/os/waiter.h"
#include "base/status.h"
#include "providers/kubernetes/api_client.h"

namespace berth::fleet {

using namespace std::chrono_literals;

absl::StatusOr<std::unique_ptr<KubectlProxy>> KubectlProxy::start(std::vector<std::string> flags) {
  auto proxy = std::make_unique<KubectlProxy>();
  proxy->flags_ = std::move(flags);
  // This first request has the terminal, for a login's prompts and for kubectl's own errors.
  RETURN_IF_ERROR(proxy->run({"get", "--raw=/version", "--request-timeout=30s"}).status());
  RETURN_IF_ERROR(proxy->serve());
  return proxy;
}

std::vector<std::string> KubectlProxy::command(std::vector<std::string> arguments) const {
  arguments.insert(arguments.begin(), "kubectl");
  arguments.insert(arguments.end(), flags_.begin(), flags_.end());
  return arguments;
}

absl::StatusOr<std::string> KubectlProxy::run(std::vector<std::string> arguments) const {
  const TimePoint deadline = Clock::now() + 5min;  // For a login in a browser.
  const auto kubectl =
      Child::start(command(std::move(arguments)), {.error_file = "", .shares_input = true});
  RETURN_IF_ERROR(with_context(kubectl.status(), "reaching a cluster takes kubectl on PATH"));
  RETURN_IF_ERROR(with_context((*kubectl)->read_output(deadline), "kubectl"));
  if ((*kubectl)->wait(deadline) != 0)
    return absl::UnavailableError("kubectl cannot reach the cluster; for saved nodes, use --from");
  return (*kubectl)->output();
}

absl::Status KubectlProxy::serve() {
  const std::string log = folder_.path() + "/proxy.log";
  ASSIGN_OR_RETURN(proxy_,
                   Child::start(command({"proxy", "--unix-socket=" + socket_,
                                         "--reject-methods=^(POST|PUT|PATCH|DELETE|CONNECT)$"}),
                                {.error_file = log, .shares_input = true}));
  signal_thread_ = std::jthread(
      [this, signals = Signals()](const std::stop_token& stop) { end_on_signal(signals, stop); });
  for (const TimePoint deadline = Clock::now() + 30s; !probe_socket(socket_).ok();) {
    if (proxy_->wait(Clock::now() + 5ms) || Clock::now() > deadline)
      return absl::UnavailableError("kubectl proxy did not start: " +
                                    printable(trim(read_file(log).value_or(""))));
  }
  return absl::OkStatus();
}

// Otherwise the proxy would live on, with the user's credentials.
void KubectlProxy::end_on_signal(const Signals& signals, const std::stop_token& stop) {
  constexpr int kStatusOfSignals = 128;
  for (const Waiter waiter; !stop.stop_requested();
       waiter.wait_until(stop, TimePoint::max(), {signals.descriptor()})) {
    const std::optional<int> signal = signals.next();
    if (!signal) continue;
    proxy_->signal(SIGKILL);
    remove_tree(folder_.path());
    std::_Exit(kStatusOfSignals + *signal);
  }
}

absl::StatusOr<std::string> KubectlProxy::get(const std::string& target, Duration limit) const {
  constexpr std::size_t kLongestCause = 300;
  auto reply = http_get(socket_, target, Clock::now() + limit, 64 * kMiB);
  if (absl::IsDeadlineExceeded(reply.status()))
    return absl::DeadlineExceededError("no answer within " + format_duration(limit));
  RETURN_IF_ERROR(with_context(reply.status(), "kubectl proxy"));
  if (reply->status == 200) return std::move(reply->body);
  const std::string from_api =
      kubernetes::text_at(parse_bounded_json(reply->body).value_or(nullptr), "/message");
  const std::string cause =
      printable(trim(from_api.empty() ? reply->body : from_api).substr(0, kLongestCause));
  if (reply->status == 404)
    return from_api.empty() ? absl::UnimplementedError(cause) : absl::NotFoundError(cause);
  if (reply->status == 403) return absl::PermissionDeniedError(cause);
  return absl::UnavailableError(cause.empty() ? fmt::format("HTTP status {}", reply->status)
                                              : cause);
}

absl::StatusOr<std::string> KubectlProxy::default_namespace() const {
  ASSIGN_OR_RETURN(const std::string name,
                   run({"config", "view", "--minify", "--output=jsonpath={..namespace}"}));
  return trim(name).empty() ? "default" : std::string(trim(name));
}

}  // namespace berth::fleet
