#include <google/protobuf/descriptor.pb.h>

#include <algorithm>
#include <csignal>
#include <future>

#include "base/reflection.pb.h"
#include "protos/health.pb.h"
#include "providers/kubelet/replies.h"
#include "tests/support/fixtures.h"

namespace berth::test {
namespace {

template <typename Message>
void add_future_field(Message& message, const std::string& text) {
  Message::GetReflection()->MutableUnknownFields(&message)->AddLengthDelimited(99, text);
}

TEST_CASE_FIXTURE(LoneKubelet, "replies are the kubelet's own, sorted, with every field") {
  busy_list.MergeFrom(from_json<PodList>(
      R"({"podResources": [{"name": "dra", "namespace": "ml", "cpuIds": [7], "containers": [{"name": "c",
      "dynamicResources": [{"className": "old", "claimName": "claim", "claimResources": [{"driverName": "d", "shareId": "", "cdiDevices": [{"name": "x"}]}]}]}]}]})"));
  podresources::PodResources& pod = *busy_list.mutable_pod_resources(0);
  add_future_field(busy_list, "top");
  add_future_field(pod, "pod");
  add_future_field(*pod.mutable_containers(0), "container");
  add_future_field(*pod.mutable_containers(0)->mutable_devices(0), "device");
  add_future_field(busy_allocatable, "allocatable");
  kubelet.set_list(busy_list);
  kubelet.set_allocatable(busy_allocatable);
  must(kubelet.start());
  const Agent agent(flags());
  agent.wait_until_ready();
  sort_reply(busy_list);
  sort_reply(busy_allocatable);

  for (const std::string& socket : {agent.socket(), agent.fresh_socket()}) {
    CHECK(list_names(socket) ==
          "idle-labnode dra infer-a-labnode infer-b-labnode split-labnode trainer-labnode "
          "mesh-labnode");
    auto list = must(connect(socket)->ask<PodList>({SimulatedKubelet::kList}, PodList(), 20s));
    CHECK(must(get_pod(socket, "ml", "trainer-labnode")).pod_resources().SerializeAsString() ==
          list.pod_resources(5).SerializeAsString());
    CHECK(list.pod_resources(4).containers(0).cpu_ids(0) == 4);
    for (auto& each : *list.mutable_pod_resources()) {
      for (auto& container : *each.mutable_containers()) container.clear_resources();
    }
    CHECK(list.SerializeAsString() == busy_list.SerializeAsString());
    auto offered = must(
        connect(socket)->ask<AllocatableReply>({SimulatedKubelet::kAllocatable}, PodList(), 20s));
    offered.clear_resources();
    CHECK(offered.SerializeAsString() == busy_allocatable.SerializeAsString());
  }

  agent.wait_for_read("hardware");
  const std::uint64_t revision = agent.node().revision();
  agent.wait_for_read();
  CHECK(agent.node().revision() == revision);
}

TEST_CASE_FIXTURE(LoneKubelet, "Katalyst's fields give amounts for each node") {
  must(kubelet.start());
  const Agent agent(flags());
  agent.wait_until_ready();
  const auto cpu = must(get_pod(agent.socket(), "ml", "split-labnode"))
                       .pod_resources()
                       .containers(0)
                       .resources(0);
  CHECK(cpu.resource_name() == "cpu");
  CHECK(cpu.aggregated_quantity() == 3);
  CHECK(cpu.topology_aware_quantity_list(0).node() == 1);
  const auto offered =
      must(connect(agent.socket())
               ->ask<AllocatableReply>({SimulatedKubelet::kAllocatable}, PodList(), 20s));
  CHECK(offered.resources(0).aggregated_allocatable_quantity() == 7);
  CHECK(offered.resources(0).aggregated_capacity_quantity() == 8);
  CHECK(offered.resources(5).resource_name() == "example.com/two-nodes");
  CHECK(offered.resources(5).aggregated_capacity_quantity() == 1);
}

TEST_CASE_FIXTURE(LoneKubelet,
                  "the cached socket spares the kubelet; the fresh one and a missed Get ask it") {
  kubelet.set_list(pods_named({"a"}));
  must(kubelet.start());
  const Agent agent(flags() + Words{"--poll-interval=1h"});
  agent.wait_until_ready();

  kubelet.set_list(pods_named({"b"}));
  for (int i = 0; i < 50; ++i) REQUIRE(list_names(agent.socket()) == "a");
  CHECK(kubelet.calls().size() == 2);
  CHECK(list_names(agent.fresh_socket()) == "b");
  kubelet.set_list(pods_named({"c"}));
  CHECK(get_pod(agent.socket(), "ns", "c").ok());
  CHECK(absl::IsNotFound(get_pod(agent.socket(), "other", "c").status()));
  kubelet.stop();
  CHECK(absl::IsUnavailable(get_pod(agent.socket(), "ns", "d").status()));
  CHECK(get_pod(agent.socket(), "ns", "c").ok());
}

TEST_CASE_FIXTURE(LoneKubelet, "a fresh answer is never from a read that was already under way") {
  std::promise<rpc::CallPtr> under_way;
  kubelet.answer(SimulatedKubelet::kList, [&](const std::string&, const rpc::CallPtr& call) {
    kubelet.set_list(pods_named({"new"}));
    under_way.set_value(call);
  });
  must(kubelet.start());
  const Agent agent(flags() + Words{"--poll-interval=1h", "--kubelet-timeout=1m"});
  const rpc::CallPtr held = under_way.get_future().get();

  const auto client = connect(agent.fresh_socket());
  std::promise<absl::StatusOr<std::string>> answer;
  client->start_call(SimulatedKubelet::kList, "", 30s, [&](absl::StatusOr<std::string> reply) {
    answer.set_value(std::move(reply));
  });
  // One connection's calls are handled in order, so after two more the first is waiting.
  for (int i = 0; i < 2; ++i) must(client->call("/grpc.health.v1.Health/Check", "", 30s));
  held->reply(rpc::share(pods_named({"old"}).SerializeAsString()));
  CHECK(must(rpc::parse_reply<PodList>(answer.get_future().get())).pod_resources(0).name() ==
        "new");
}

TEST_CASE_FIXTURE(LoneKubelet, "a fresh caller outlasts one throttled read") {
  must(kubelet.start());
  const Agent agent(flags() + Words{"--poll-interval=1h"});
  agent.wait_until_ready();
  kubelet.answer(SimulatedKubelet::kList, [&](const std::string&, const rpc::CallPtr& call) {
    kubelet.set_list(pods_named({"a"}));
    call->finish(absl::ResourceExhaustedError("rejected by rate limit"));
  });
  CHECK(list_names(agent.fresh_socket()) == "a");
}

TEST_CASE_FIXTURE(LoneKubelet, "waiting callers share reads") {
  kubelet.set_list(pods_named({"a"}));
  must(kubelet.start());
  const Agent agent(flags());
  std::vector<std::future<int>> callers;
  callers.reserve(20);
  for (int i = 0; i < 20; ++i) {
    callers.push_back(std::async(std::launch::async, [&] {
      int answered = 0;
      for (int call = 0; call < 10; ++call)
        answered += list_names(agent.fresh_socket()) == "a" ? 1 : 0;
      return answered;
    }));
  }
  for (auto& caller : callers) CHECK(caller.get() == 10);
  const std::vector<TimePoint> calls = kubelet.calls();
  CHECK(static_cast<double>(calls.size()) <= 20 * (1 + to_seconds(calls.back() - calls.front())));
}

TEST_CASE_FIXTURE(LoneKubelet, "health and reflection") {
  namespace health = grpc::health::v1;
  namespace reflection = grpc::reflection::v1;
  const Agent agent(flags());
  const auto check = [&](const std::string& service) {
    health::HealthCheckRequest request;
    request.set_service(service);
    return connect(agent.socket())
        ->ask<health::HealthCheckResponse>({"/grpc.health.v1.Health/Check"}, request, 20s);
  };
  CHECK(must(check("")).status() == health::HealthCheckResponse::SERVING);
  CHECK(absl::IsNotFound(check("other").status()));

  std::vector<int> seen;
  const auto watch =
      from_json<health::HealthCheckRequest>(R"({"service": "v1.PodResourcesLister"})");
  must(connect(agent.socket())
           ->stream("/grpc.health.v1.Health/Watch", watch.SerializeAsString(),
                    [&](const std::string& bytes) {
                      health::HealthCheckResponse response;
                      response.ParseFromString(bytes);
                      seen.push_back(response.status());
                      if (seen.size() == 1) must(kubelet.start());
                      return seen.size() < 2;
                    }));
  CHECK(seen == std::vector<int>{health::HealthCheckResponse::NOT_SERVING,
                                 health::HealthCheckResponse::SERVING});

  const auto reflect = [&](const std::string& request) {
    return must(connect(agent.socket())
                    ->ask<reflection::ServerReflectionResponse>(
                        {"/grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo"},
                        from_json<reflection::ServerReflectionRequest>(request), 20s));
  };
  CHECK(reflect(R"({"listServices": "*"})").list_services_response().service_size() == 4);
  google::protobuf::FileDescriptorProto file;
  file.ParseFromString(reflect(R"({"fileContainingSymbol": "v1.PodResourcesLister"})")
                           .file_descriptor_response()
                           .file_descriptor_proto(0));
  CHECK(file.service(0).method_size() == 3);
  CHECK(reflect(R"({"fileContainingSymbol": "nothing"})").has_error_response());
  CHECK(absl::IsUnimplemented(connect(agent.socket())->call("/no.Such/Method", "", 20s).status()));
  CHECK(absl::IsInvalidArgument(
      connect(agent.socket())->call("/v1.PodResourcesLister/Get", "\xff", 20s).status()));
}

TEST_CASE_FIXTURE(LoneKubelet,
                  "sockets are 0660, replace stale ones, and never take what is in use") {
  must(kubelet.start());
  Agent first(flags());
  CHECK((must(identify(first.socket())).mode & 0777U) == 0660);
  CHECK((must(identify(first.fresh_socket())).mode & 0777U) == 0660);

  must(write_file(root.path() + "/precious", "data"));
  for (const std::string& taken : {first.socket(), kubelet.socket(), root.path() + "/precious",
                                   root.path() + '/' + std::string(120, 'x')}) {
    const Output second = berth(Words{"run", "--listen=none", "--socket", taken} + flags());
    CHECK(second.status == 2);
    CHECK(has(second.err, taken));
  }
  CHECK(must(read_file(root.path() + "/precious")) == "data");
  first.wait_until_ready();
  CHECK(has(list_names(first.socket()), "trainer"));
  CHECK(has(berth(Words{"run", "--socket", root.path() + "/s", "--listen",
                        "127.0.0.1:" + std::to_string(first.port())} +
                  flags())
                .err,
            "cannot listen"));

  first.process().signal(SIGKILL);
  first.process().wait(Clock::now() + 30s);
  REQUIRE(exists(first.socket()));
  const Agent successor(flags() + Words{"--socket", first.socket()});
  successor.wait_until_ready();
  CHECK(has(list_names(first.socket()), "trainer"));
}

TEST_CASE_FIXTURE(LoneKubelet,
                  "the kubelet's socket is never taken while it is down, nor another's removed") {
  const Output refused = berth(
      Words{"run", "--listen=none", "--state-dir", root.path() + "/var/lib/kubelet"} + flags());
  CHECK(refused.status == 2);
  CHECK(has(refused.err, "is the kubelet's socket"));

  Agent agent(flags());
  SimulatedKubelet usurper(agent.socket());
  usurper.set_list(pods_named({"theirs"}));
  must(usurper.start());
  agent.process().signal(SIGTERM);
  CHECK(agent.process().wait(Clock::now() + 30s) == 0);
  CHECK(list_names(agent.socket()) == "theirs");
}

TEST_CASE_FIXTURE(LoneKubelet, "metrics follow the pods") {
  must(kubelet.start());
  const Agent agent(flags());
  agent.wait_until_ready();
  CHECK(agent.metric(R"(berth_numa_resource_capacity{numa_node="0",resource="cpu"})") == 4);
  CHECK(agent.metric(R"(berth_numa_resource_allocatable{numa_node="0",resource="cpu"})") == 3);
  CHECK(agent.metric(R"(berth_numa_resource_allocatable{numa_node="1",resource="memory"})") ==
        3034505216);
  CHECK(agent.metric(R"(berth_numa_resource_assigned{numa_node="0",resource="memory"})") ==
        384 * kMiB);
  CHECK(agent.metric(
            R"(berth_numa_resource_assigned{numa_node="1",resource="example.com/gpu-shared"})") ==
        2);
  CHECK(
      agent.metric(
          R"(berth_container_device_info{namespace="ml",pod="infer-a-labnode",container="main",resource="example.com/gpu-shared",)"
          R"(device_id="card1-1",pci_address="0000:41:00.0",uuid=""})") == 1);
  CHECK(
      agent.metric(
          R"(berth_findings{kind="split_core",severity="info",namespace="ml",pod="split-labnode",container="main"})") ==
      1);
  CHECK(occurrences(agent.get("/metrics").body, "\nberth_gpu_owner_info{") == 4);
  PodList many = pods_named({"many"});
  podresources::ContainerDevices& megabytes =
      *many.mutable_pod_resources(0)->mutable_containers(0)->add_devices();
  megabytes.set_resource_name("r/memory");
  for (int i = 0; i < 1000; ++i) megabytes.add_device_ids(std::to_string(i));
  kubelet.set_list(many);
  agent.wait_for_read();
  CHECK(occurrences(agent.get("/metrics").body, "pod=\"many\"") == 129);
  CHECK(
      agent.metric(
          R"(berth_container_devices{namespace="ns",pod="many",container="main",resource="r/memory"})") ==
      1000);
  CHECK_FALSE(has(agent.get("/metrics").body, "-labnode"));
}

TEST_CASE_FIXTURE(LoneKubelet,
                  "HTTP refuses what it should, and idle clients do not keep a probe out") {
  const Agent agent(flags());
  std::vector<Descriptor> idle;
  idle.reserve(200);
  for (int i = 0; i < 200; ++i) idle.push_back(connect_tcp(agent.port()));
  CHECK(agent.get("/healthz?verbose").status == 200);
  CHECK(agent.get("/other").status == 404);
  CHECK(http_exchange(agent.port(), "POST /metrics HTTP/1.0\r\n\r\n").status == 405);
  CHECK(http_exchange(agent.port(), "HEAD /metrics HTTP/1.0\r\n\r\n").body == "");
  CHECK(http_exchange(agent.port(), "rubbish\r\n\r\n").status == 400);
  CHECK(agent.get('/' + std::string(20'000, 'x')).status != 404);
  CHECK(
      has(http_exchange(agent.port(), "GET /healthz HTTP/1.1\r\n\r\nGET /healthz HTTP/1.0\r\n\r\n")
              .body,
          "200 OK"));
}

}  // namespace
}  // namespace berth::test
