#pragma once

// Drives the real binary, for the end-to-end tests and the bench. They run in the project's root.

#include <functional>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include "base/os/child.h"
#include "base/os/temporary_directory.h"
#include "base/rpc/client.h"
#include "base/status.h"
#include "protos/berth.pb.h"

namespace berth::test {

using namespace std::chrono_literals;
using Words = std::vector<std::string>;

#ifdef BERTH_SANITIZED
inline constexpr bool kSanitized = true;
#else
inline constexpr bool kSanitized = false;
#endif

inline void must(const absl::Status& status) {
  if (!status.ok()) throw std::runtime_error(status.ToString());
}

template <typename Value>
Value must(absl::StatusOr<Value> result) {
  must(result.status());
  return *std::move(result);
}

inline bool has(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}
int occurrences(std::string_view text, std::string_view part);

inline Words operator+(Words first, const Words& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

// A file of the build folder, such as "berth".
std::string built(const std::string& name);
// Writes each file below `root`.
void write_tree(const std::string& root,
                const std::vector<std::pair<std::string, std::string>>& files);

// Asks until the condition holds. The limit only ends a test that would otherwise hang.
bool eventually(const std::function<bool()>& condition, Duration limit = 30s);

struct Output {
  int status = -1;
  std::string out;
  std::string err;
};

Output run(const Words& command, const Words& environment = {}, Duration limit = 2min);
inline Output berth(const Words& arguments, const Words& environment = {}) {
  return run(Words{built("berth")} + arguments, environment);
}

struct Page {
  int status = 0;
  std::string body;
};

Descriptor connect_tcp(int port);
// Sends the text as it is to a port on loopback.
Page http_exchange(int port, const std::string& request);

// `berth run`, with its own socket and a free port. Returns once it serves.
class Agent {
 public:
  explicit Agent(const Words& arguments, const Words& environment = {},
                 const std::string& program = built("berth"));
  Agent(const Agent&) = delete;
  Agent& operator=(const Agent&) = delete;
  ~Agent();

  [[nodiscard]] std::string socket() const { return folder_.path() + "/berth.sock"; }
  // Unless its arguments or its environment name another.
  [[nodiscard]] std::string state_dir() const { return folder_.path() + "/state"; }
  [[nodiscard]] std::string fresh_socket() const { return folder_.path() + "/fresh/kubelet.sock"; }
  [[nodiscard]] std::string log() const;
  [[nodiscard]] int port() const { return port_; }
  Child& process() { return *process_; }

  [[nodiscard]] Page get(const std::string& path) const;
  // The value of a series written as on the page, labels and all.
  [[nodiscard]] std::optional<double> metric(const std::string& series) const;
  [[nodiscard]] v1::Node node() const;
  // Runs a command of the command line against it.
  [[nodiscard]] Output ask(const Words& arguments) const {
    return berth(arguments + Words{"--socket", socket()});
  }

  void wait_until_ready() const;
  // Returns once a read of the source that began after this call has been taken in.
  void wait_for_read(const std::string& source = "kubelet") const;

 private:
  TemporaryDirectory folder_;
  std::unique_ptr<Child> process_;
  int port_ = 0;
};

std::unique_ptr<rpc::Client> connect(const std::string& socket);

}  // namespace berth::test
