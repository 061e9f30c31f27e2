#include <fcntl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include <csignal>
#include <filesystem>

#include "tests/support/fixtures.h"

namespace berth::test {
namespace {

const std::string kUp = R"(berth_source_up{source="kubelet"})";

void refuse(SimulatedKubelet& kubelet, const std::string& method, const absl::Status& status) {
  kubelet.answer(method,
                 [status](const std::string&, const rpc::CallPtr& call) { call->finish(status); });
}

void age_socket(const SimulatedKubelet& kubelet) {
  std::filesystem::last_write_time(kubelet.socket(),
                                   std::filesystem::file_time_type::clock::now() - 1min);
}

TEST_CASE_FIXTURE(LoneKubelet, "a kubelet that is absent at start is waited for") {
  const Agent agent(flags());
  agent.wait_for_read();
  CHECK(agent.get("/healthz").status == 200);
  CHECK(agent.get("/readyz").status == 503);
  CHECK(agent.metric(kUp) == 0);
  CHECK(list_names(agent.socket()) == "UNAVAILABLE");
  CHECK(list_names(agent.fresh_socket()) == "UNAVAILABLE");
  CHECK(agent.ask({"check"}).status == 2);
  CHECK(occurrences(agent.log(), "kubelet is down: no socket at") == 1);

  must(kubelet.start());
  agent.wait_until_ready();
  CHECK(agent.metric(kUp) == 1);
  CHECK(agent.ask({"check"}).status == 0);
}

TEST_CASE_FIXTURE(LoneKubelet,
                  "each fault is named once, the view is kept, and the agent recovers") {
  kubelet.set_list(pods_named({"a"}));
  must(kubelet.start());
  const Agent agent(flags() + Words{"--kubelet-timeout=300ms", "--kubelet-max-reply=64Ki"});
  agent.wait_until_ready();

  std::string cause;
  SUBCASE("it hangs") {
    kubelet.answer(SimulatedKubelet::kList, [](const std::string&, const rpc::CallPtr&) {});
    cause = "List: no answer within 300ms";
  }
  SUBCASE("it throttles") {
    refuse(kubelet, SimulatedKubelet::kList,
           absl::ResourceExhaustedError("rejected by rate limit"));
    cause = "List: throttled";
  }
  SUBCASE("its reply is too large") {
    kubelet.set_list(pods_named({std::string(100 * kKiB, 'x')}));
    cause = "List: the reply is too large for our limit of 64Ki";
  }
  SUBCASE("it sends rubbish") {
    kubelet.answer(SimulatedKubelet::kList, [](const std::string&, const rpc::CallPtr& call) {
      call->reply(rpc::share("\x0a\xff\xff\xff"));
    });
    cause = "List: the reply is malformed";
  }
  SUBCASE("it says OK with no message") {
    refuse(kubelet, SimulatedKubelet::kList, absl::OkStatus());
    cause = "kubelet is down: List";
  }
  REQUIRE(eventually([&] { return agent.metric(kUp) == 0; }));
  agent.wait_for_read();
  CHECK_MESSAGE(occurrences(agent.log(), cause) == 1, agent.log());
  CHECK(list_names(agent.socket()) == "a");
  CHECK(list_names(agent.fresh_socket()) == "UNAVAILABLE");
  CHECK(agent.get("/healthz").status == 200);

  kubelet.set_list(pods_named({"b"}));
  CHECK(eventually([&] { return list_names(agent.socket()) == "b"; }));
}

TEST_CASE_FIXTURE(LoneKubelet, "a socket that accepts but does not speak gRPC is given up on") {
  must(make_directories(parent_of(kubelet.socket())));
  sockaddr_un address{.sun_family = AF_UNIX, .sun_path = {}};
  kubelet.socket().copy(address.sun_path, sizeof address.sun_path - 1);
  const Descriptor listener(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
  REQUIRE(::bind(listener.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0);
  REQUIRE(::listen(listener.get(), 64) == 0);

  SUBCASE("at the connect limit") {
    const Agent agent(flags() + Words{"--kubelet-connect-timeout=300ms"});
    CHECK(eventually([&] { return has(agent.log(), "no connection within 300ms"); }));
  }
  SUBCASE("at once if it sends rubbish, or is replaced") {
    const Agent agent(flags() + Words{"--kubelet-connect-timeout=1h"});
    const std::string rubbish = "HTTP/1.1 400 Bad Request\r\n\r\n";
    // The agent probes the socket before each connection.
    for (int i = 0; i < 2; ++i) {
      const Descriptor peer(::accept(listener.get(), nullptr, nullptr));
      ::send(peer.get(), rubbish.data(), rubbish.size(), MSG_NOSIGNAL);
    }
    CHECK(eventually([&] { return has(agent.log(), "kubelet is down"); }));
    const Descriptor hung(::accept(listener.get(), nullptr, nullptr));
    must(kubelet.start());
    agent.wait_until_ready();
  }
}

TEST_CASE_FIXTURE(LoneKubelet, "past the limit on staleness, nothing is served") {
  must(kubelet.start());
  const Agent agent(flags() + Words{"--max-staleness=500ms"});
  agent.wait_until_ready();
  kubelet.stop();
  CHECK(eventually([&] { return list_names(agent.socket()) == "UNAVAILABLE"; }));
  CHECK(agent.get("/readyz").status == 503);
  CHECK_FALSE(has(agent.get("/metrics").body, "trainer"));
}

TEST_CASE_FIXTURE(LoneKubelet, "a restarting kubelet's empty and partial lists drop nothing") {
  kubelet.set_list(pods_named({"a", "b"}));
  must(kubelet.start());
  const Agent agent(flags() + Words{"--kubelet-settle-time=50s"});
  agent.wait_until_ready();
  const auto allocatable = [&] {
    return must(connect(agent.socket())->call(SimulatedKubelet::kAllocatable, "", 20s));
  };
  const std::string offered = allocatable();

  kubelet.stop();
  kubelet.set_list({});
  kubelet.set_allocatable({});
  must(kubelet.start(0s));
  REQUIRE(eventually([&] { return agent.metric("berth_kubelet_settling") == 1; }));
  CHECK(list_names(agent.socket()) == "a b");
  CHECK(allocatable() == offered);
  CHECK(list_names(agent.fresh_socket()) == "UNAVAILABLE");

  kubelet.set_list(pods_named({"a", "c"}));
  agent.wait_for_read();
  CHECK(list_names(agent.socket()) == "a b c");
  CHECK(get_pod(agent.fresh_socket(), "ns", "c").ok());
  CHECK(absl::IsUnavailable(get_pod(agent.fresh_socket(), "ns", "b").status()));

  age_socket(kubelet);
  CHECK(eventually([&] { return list_names(agent.socket()) == "a c"; }));
  kubelet.set_list({});
  agent.wait_for_read();
  CHECK(list_names(agent.socket()) == "");
}

TEST_CASE_FIXTURE(LoneKubelet, "with no earlier view, a settling kubelet is not believed") {
  must(kubelet.start(0s));
  const Agent agent(flags() + Words{"--kubelet-settle-time=50s"});
  agent.wait_for_read();
  CHECK(has(agent.get("/readyz").body, "settling"));
  CHECK(list_names(agent.socket()) == "UNAVAILABLE");
  const Output once = berth(Words{"check", "--kubelet-settle-time=50s"} + flags());
  CHECK(once.status == 2);
  CHECK(has(once.err, "settling"));
  age_socket(kubelet);
  agent.wait_until_ready();
}

TEST_CASE_FIXTURE(LoneKubelet, "the first endpoint that exists is used, and looked for again") {
  SimulatedKubelet k0s(root.path() + "/var/lib/k0s/kubelet/pod-resources/kubelet.sock");
  k0s.set_list(pods_named({"k0s"}));
  must(k0s.start());
  const Agent agent(flags());
  agent.wait_until_ready();
  CHECK(list_names(agent.socket()) == "k0s");
  kubelet.set_list(pods_named({"upstream"}));
  must(kubelet.start());
  CHECK(eventually([&] { return list_names(agent.socket()) == "upstream"; }));
}

TEST_CASE_FIXTURE(LoneKubelet, "older kubelets") {
  kubelet.set_list(pods_named({"a"}));
  SUBCASE("1.20 lacks GetAllocatableResources") {
    kubelet.answer(SimulatedKubelet::kAllocatable, nullptr);
  }
  SUBCASE("1.21 has it switched off") {
    refuse(kubelet, SimulatedKubelet::kAllocatable,
           absl::UnknownError("Pod Resources API GetAllocatableResources disabled"));
  }
  SUBCASE("1.19 has only v1alpha1") {
    kubelet.answer(SimulatedKubelet::kList, nullptr);
    kubelet.answer(SimulatedKubelet::kAlphaList, [](const std::string&, const rpc::CallPtr& call) {
      call->reply(rpc::share(pods_named({"a"}).SerializeAsString()));
    });
  }
  must(kubelet.start());
  const Agent agent(flags());
  agent.wait_until_ready();
  agent.wait_for_read();
  CHECK(list_names(agent.socket()) == "a");
  CHECK(agent.metric(kUp) == 1);
  CHECK(absl::IsUnavailable(
      connect(agent.socket())->call(SimulatedKubelet::kAllocatable, "", 20s).status()));
}

TEST_CASE_FIXTURE(LoneKubelet, "a reply of 18 MB is taken") {
  PodList huge = pods_named({"a"});
  podresources::ContainerDevices& devices =
      *huge.mutable_pod_resources(0)->mutable_containers(0)->add_devices();
  devices.set_resource_name("example.com/share");
  for (int i = 0; i < 18'000; ++i)
    devices.add_device_ids(std::to_string(i) + std::string(1000, 'x'));
  kubelet.answer(SimulatedKubelet::kList,
                 [bytes = rpc::share(huge.SerializeAsString())](
                     const std::string&, const rpc::CallPtr& call) { call->reply(bytes); });
  must(kubelet.start());
  const Agent agent(flags() + Words{"--kubelet-timeout=20s", "--poll-interval=1h"});
  agent.wait_until_ready();
  CHECK(list_names(agent.socket()) == "a");
}

TEST_CASE_FIXTURE(LoneKubelet, "a checkpoint's change triggers a poll") {
  kubelet.set_list({});
  must(make_directories(root.path() + "/var/lib/kubelet/device-plugins"));
  must(kubelet.start());
  const Agent agent(flags() + Words{"--poll-interval=1h"});
  agent.wait_until_ready();
  for (const std::string file : {"cpu_manager_state", "memory_manager_state",
                                 "device-plugins/kubelet_internal_checkpoint"}) {
    kubelet.set_list(pods_named({file}));
    must(write_file(root.path() + "/var/lib/kubelet/" + file, "not even JSON"));
    CHECK(eventually([&] { return list_names(agent.socket()) == file; }));
  }
}

TEST_CASE_FIXTURE(LoneKubelet, "a log pipe that nobody drains stalls nothing") {
  const std::string pipe = root.path() + "/pipe";
  const std::string socket = root.path() + "/berth.sock";
  REQUIRE(::mkfifo(pipe.c_str(), 0600) == 0);
  const Descriptor full(::open(pipe.c_str(), O_RDWR | O_NONBLOCK | O_CLOEXEC));
  while (::write(full.get(), "x", 1) == 1) continue;
  must(kubelet.start());
  const auto agent =
      must(Child::start(Words{built("berth"), "run", "--listen=none", "--socket", socket} + flags(),
                        {.error_file = pipe}));
  CHECK(eventually([&] { return exists(socket) && has(list_names(socket), "trainer"); }));
  agent->signal(SIGTERM);
  CHECK(agent->wait(Clock::now() + 30s) == 0);
}

TEST_CASE_FIXTURE(LoneKubelet,
                  "SIGTERM does not wait for a hung kubelet, and removes the sockets") {
  kubelet.answer(SimulatedKubelet::kList, [](const std::string&, const rpc::CallPtr&) {});
  must(kubelet.start());
  Agent agent(flags() + Words{"--kubelet-timeout=1h"});
  REQUIRE(eventually([&] { return !kubelet.calls().empty(); }));
  agent.process().signal(SIGTERM);
  CHECK(agent.process().wait(Clock::now() + 30s) == 0);
  CHECK_FALSE(exists(agent.socket()));
  CHECK_FALSE(exists(agent.fresh_socket()));
}

}  // namespace
}  // namespace berth::test
