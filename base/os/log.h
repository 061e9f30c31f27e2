#pragma once

#include <string>
#include <string_view>

// Lines go to standard error. Control characters in a message are replaced.
namespace berth::log {

// `level` is debug, info, warning or error. Safe while other threads log.
void configure(const std::string& level, bool json);

void debug(std::string_view message);
void info(std::string_view message);
void warning(std::string_view message);
void error(std::string_view message);

}  // namespace berth::log
