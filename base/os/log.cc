#include "base/os/log.h"

#include <poll.h>
#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>
#include <unistd.h>

#include <atomic>

#include "base/text.h"

namespace berth::log {
namespace {

struct Output {
  Output() { logger.set_pattern("%l: %v"); }
  spdlog::logger logger{"berth", std::make_shared<spdlog::sinks::stderr_sink_mt>()};
  std::atomic<bool> json = false;
};

Output& output() {
  // Never destroyed: a source's thread may still log while the process exits.
  static auto* const instance = new Output;
  return *instance;
}

void write(spdlog::level::level_enum level, std::string_view message) {
  if (!output().logger.should_log(level)) return;
  // Drop the line rather than block the agent's loop on a pipe that nobody drains. A pipe that
  // polls as writable takes 4 KiB without blocking.
  pollfd sink{.fd = STDERR_FILENO, .events = POLLOUT, .revents = 0};
  if (::poll(&sink, 1, 0) == 0) return;
  constexpr std::size_t kLongest = 2000;
  const bool json = output().json;
  std::string text;
  for (const char c : printable(message.substr(0, kLongest))) {
    if (json && (c == '"' || c == '\\')) text += '\\';
    text += c;
  }
  output().logger.log(level, spdlog::string_view_t(text));
}

}  // namespace

void configure(const std::string& level, bool json) {
  output().json = json;
  output().logger.set_level(spdlog::level::from_str(level));
  output().logger.set_pattern(
      json ? R"({"time":"%Y-%m-%dT%H:%M:%S.%eZ","level":"%l","message":"%v"})"
           : "%Y-%m-%dT%H:%M:%S.%eZ %l %v",
      spdlog::pattern_time_type::utc);
}

void debug(std::string_view message) { write(spdlog::level::debug, message); }
void info(std::string_view message) { write(spdlog::level::info, message); }
void warning(std::string_view message) { write(spdlog::level::warn, message); }
void error(std::string_view message) { write(spdlog::level::err, message); }

}  // namespace berth::log
