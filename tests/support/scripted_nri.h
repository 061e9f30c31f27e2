#pragma once

#include <functional>
#include <mutex>
#include <optional>
#include <thread>

#include "protos/nri.pb.h"
#include "tests/support/agent.h"
#include "ttrpc/session.h"

namespace berth::test {

namespace nri_api = nri::pkg::api::v1alpha1;

// The runtime's end of NRI, with a real one's limits and locks. All but the constructor and the
// destructor need the runtime's lock.
class ScriptedNri {
 public:
  ScriptedNri(
      const std::string& socket, std::mutex& lock,
      std::function<nri_api::SynchronizeRequest()> state,
      std::function<bool()> is_stopping = [] { return false; });

  // Nothing if no plugin answered in time. `number` is that of a StateChange; 0 has a method
  // always.
  std::optional<ttrpc::Response> send(const std::string& method, int number,
                                      const nri_api::Event& event);
  void hang_up() {
    peer_ = {};
    synchronised_ = false;
  }
  [[nodiscard]] bool connected() const { return synchronised_; }
  // A plugin has connected while a container is being stopped. Both containerd and CRI-O then start
  // no pod until that has exited, even if the plugin hangs up.
  [[nodiscard]] bool is_stalled() const { return awaits_stop_; }

  bool state_changes = true;  // As before NRI 0.12.
  bool chunked = false;       // Containers first, one in each chunk.
  bool late_once = false;     // The next plugin is left connected, and gets no event.
  int connections = 0;
  int stalls = 0;
  int violations = 0;  // Calls of UpdateContainers, frames that are too large, and the like.

 private:
  void register_found_plugin(Descriptor peer);
  void synchronise();
  std::optional<ttrpc::Response> call(const std::string& method, const std::string& payload,
                                      Duration timeout = 2s);

  Descriptor listener_;
  Descriptor peer_;
  ttrpc::Session session_;
  std::function<nri_api::SynchronizeRequest()> state_;
  std::function<bool()> is_stopping_;
  bool awaits_stop_ = false;
  int events_ = 0;
  bool synchronised_ = false;
  std::jthread acceptor_;
};

}  // namespace berth::test
