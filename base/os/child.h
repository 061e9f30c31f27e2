#pragma once

#include <absl/status/statusor.h>

#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "base/os/descriptor.h"
#include "base/units.h"

namespace berth {

// A child process whose standard output is read through a pipe. Destroying it kills it.
class Child {
 public:
  struct Options {
    std::vector<std::string> environment;  // NAME=value, added to the parent's environment.
    std::string error_file = "/dev/null";  // Empty for the parent's standard error.
    bool shares_input = false;             // It reads the parent's standard input, as for a prompt.
  };

  static absl::StatusOr<std::unique_ptr<Child>> start(const std::vector<std::string>& arguments,
                                                      const Options& options);
  Child(int pid, Descriptor output) : pid_(pid), output_(std::move(output)) {}
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;
  ~Child();

  // Reads until the child closes its output. Fails at the deadline, or beyond 64 MiB.
  absl::Status read_output(TimePoint deadline, const std::stop_token& stop = {});
  // What has been read so far.
  [[nodiscard]] const std::string& output() const { return text_; }
  // The exit status, or 128 plus the signal; nothing if it is still there at the deadline.
  std::optional<int> wait(TimePoint deadline, const std::stop_token& stop = {});
  void signal(int number) const;
  [[nodiscard]] int pid() const { return pid_; }

 private:
  int pid_;
  Descriptor output_;
  std::string text_;
  std::optional<int> status_;
};

}  // namespace berth
