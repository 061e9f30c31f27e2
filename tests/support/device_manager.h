#pragma once

// The parts of the kubelet's device manager that tests play.

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <mutex>
#include <thread>

#include "protos/deviceplugin.pb.h"
#include "tests/support/fixtures.h"

namespace berth::test {

inline const std::string kPlugin = "/v1beta1.DevicePlugin/";
inline constexpr const char* kRegister = "/v1beta1.Registration/Register";

// Follows ListAndWatch.
class Lister {
 public:
  explicit Lister(const std::string& socket)
      : client_(must(rpc::Client::connect(socket, {.stop = done_.get_token()}))), thread_([this] {
          client_
              ->stream(kPlugin + "ListAndWatch", "",
                       [this](const std::string& bytes) {
                         const std::lock_guard lock(mutex_);
                         return list_.ParseFromString(bytes);
                       })
              .IgnoreError();
        }) {}
  Lister(const Lister&) = delete;
  Lister& operator=(const Lister&) = delete;
  ~Lister() { done_.request_stop(); }

  // `expected` has "id@node" for each device, and a '!' after those that are unhealthy.
  [[nodiscard]] bool sees(const std::string& expected) const {
    if (eventually([&] { return text() == expected; })) return true;
    MESSAGE(text());
    return false;
  }
  [[nodiscard]] std::string text() const {
    const std::lock_guard lock(mutex_);
    Words parts;
    for (const v1beta1::Device& device : list_.devices()) {
      std::string& part = parts.emplace_back(device.id());
      for (const v1beta1::NUMANode& node : device.topology().nodes())
        part += fmt::format("@{}", node.id());
      if (device.health() != "Healthy") part += '!';
    }
    return fmt::format("{}", fmt::join(parts, " "));
  }

 private:
  std::stop_source done_;
  mutable std::mutex mutex_;
  v1beta1::ListAndWatchResponse list_;
  std::unique_ptr<rpc::Client> client_;
  std::jthread thread_;
};

}  // namespace berth::test
