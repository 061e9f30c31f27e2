#include "tests/support/agent.h"

#include <arpa/inet.h>
#include <sys/socket.h>

#include <array>
#include <csignal>
#include <thread>

namespace berth::test {

int occurrences(std::string_view text, std::string_view part) {
  int count = 0;
  for (std::size_t at = 0; (at = text.find(part, at)) != std::string_view::npos; ++at) ++count;
  return count;
}

std::string built(const std::string& name) {
  return parent_of(parent_of(read_link("/proc/self/exe"))) + '/' + name;
}

void write_tree(const std::string& root,
                const std::vector<std::pair<std::string, std::string>>& files) {
  for (const auto& [name, content] : files) must(write_file(root + '/' += name, content));
}

bool eventually(const std::function<bool()>& condition, Duration limit) {
  for (const TimePoint deadline = Clock::now() + limit; !condition();
       std::this_thread::sleep_for(10ms)) {
    if (Clock::now() > deadline) return false;
  }
  return true;
}

Output run(const Words& command, const Words& environment, Duration limit) {
  const TemporaryDirectory folder;
  const std::string errors = folder.path() + "/stderr";
  const auto child =
      must(Child::start(command, {.environment = environment, .error_file = errors}));
  const TimePoint deadline = Clock::now() + limit;
  must(child->read_output(deadline));
  return {.status = child->wait(deadline).value_or(-1),
          .out = child->output(),
          .err = must(read_file(errors))};
}

Descriptor connect_tcp(int port) {
  Descriptor socket(::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
  const sockaddr_in address{.sin_family = AF_INET,
                            .sin_port = htons(static_cast<std::uint16_t>(port)),
                            .sin_addr = {htonl(INADDR_LOOPBACK)}};
  if (::connect(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0)
    must(errno_status("connect"));
  const timeval patience{.tv_sec = 20, .tv_usec = 0};
  ::setsockopt(socket.get(), SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
  return socket;
}

Page http_exchange(int port, const std::string& request) {
  const Descriptor socket = connect_tcp(port);
  ::send(socket.get(), request.data(), request.size(), MSG_NOSIGNAL);
  std::string reply;
  std::array<char, 65536> buffer{};
  for (ssize_t count = 0; (count = ::read(socket.get(), buffer.data(), buffer.size())) > 0;) {
    reply.append(buffer.data(), static_cast<std::size_t>(count));
  }
  if (!has(reply, "\r\n\r\n")) return {};
  return {.status = parse_number<int>(reply.substr(9, 3)).value_or(0),
          .body = reply.substr(reply.find("\r\n\r\n") + 4)};
}

Agent::Agent(const Words& arguments, const Words& environment, const std::string& program)
    : process_(must(Child::start(
          Words{program, "run", "--socket", socket(), "--listen", "127.0.0.1:0"} + arguments,
          {.environment = environment + Words{"BERTH_STATE_DIR=" + state_dir()},
           .error_file = folder_.path() + "/log"}))) {
  const std::string marker = "http://127.0.0.1:";
  eventually([&] { return has(log(), marker) || process_->wait(Clock::now()).has_value(); });
  const std::string text = log();
  if (!has(text, marker)) throw std::runtime_error("the agent did not start: " + text);
  port_ = std::stoi(text.substr(text.find(marker) + marker.size()));
}

// A killed process would hide its leaks, and its races at shutdown, from the sanitizers.
Agent::~Agent() {
  if (!kSanitized) return;
  process_->signal(SIGTERM);
  process_->signal(SIGCONT);
  process_->wait(Clock::now() + 20s);
}

std::string Agent::log() const { return read_file(folder_.path() + "/log").value_or(""); }

Page Agent::get(const std::string& path) const {
  return http_exchange(port_,
                       "GET " + path + " HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n\r\n");
}

std::optional<double> Agent::metric(const std::string& series) const {
  const std::string page = get("/metrics").body;
  const std::size_t at = page.find('\n' + series + ' ');
  return at == std::string::npos ? std::nullopt
                                 : std::optional(std::stod(page.substr(at + series.size() + 2)));
}

v1::Node Agent::node() const {
  return must(connect(socket())->ask<v1::Node>({"/berth.v1.NodeService/GetNode"},
                                               v1::GetNodeRequest(), 20s));
}

void Agent::wait_until_ready() const {
  if (!eventually([&] { return get("/readyz").status == 200; }))
    throw std::runtime_error("the agent is not ready: " + log());
}

void Agent::wait_for_read(const std::string& source) const {
  const std::string series = "berth_source_reads_total{source=\"" + source + "\"}";
  // The first of the two may have begun already.
  const double wanted = metric(series).value_or(0) + 2;
  if (!eventually([&] { return metric(series) >= wanted; }))
    throw std::runtime_error("the agent no longer reads " + source + ": " + log());
}

std::unique_ptr<rpc::Client> connect(const std::string& socket) {
  return must(rpc::Client::connect(socket, {}));
}

}  // namespace berth::test
