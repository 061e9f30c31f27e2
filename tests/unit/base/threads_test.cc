#include "base/os/threads.h"

#include <doctest/doctest.h>

#include <future>

#include "base/backoff.h"
#include "base/http/server.h"
#include "base/os/worker.h"
#include "base/rpc/server.h"
#include "tests/support/agent.h"

namespace berth::test {
namespace {

Page fetch(const HttpServer& server, const std::string& path) {
  const std::string address = server.address();
  return http_exchange(std::stoi(address.substr(address.find(':') + 1)),
                       "GET " + path + " HTTP/1.1\r\nConnection: close\r\n\r\n");
}

TEST_CASE("a back-off doubles up to its limit") {
  constexpr Backoff kBackoff{1s, 5s};
  CHECK(std::vector{kBackoff.after(0), kBackoff.after(1), kBackoff.after(3),
                    kBackoff.after(1'000'000)} == std::vector<Duration>{1s, 1s, 4s, 5s});
}

TEST_CASE("an exception ends neither a worker nor a loop, and is counted") {
  const std::uint64_t before = exceptions_caught();
  std::promise<void> next_job;
  Worker worker("test");
  worker.submit([] { throw std::runtime_error("a job's"); });
  worker.submit([&] { next_job.set_value(); });
  next_job.get_future().get();

  int runs = 0;
  start_thread("test", [&](const std::stop_token&) {
    if (++runs == 1) throw std::runtime_error("a loop's");
  }).join();
  CHECK(runs == 2);
  CHECK(exceptions_caught() == before + 2);
}

TEST_CASE("an exception fails only its own call or page") {
  const TemporaryDirectory folder;
  const auto answer = [](const std::string& request, const rpc::CallPtr& call) {
    call->reply(rpc::share(std::to_string(std::stoi(request))));
  };
  const auto server =
      must(rpc::Server::start(folder.path() + "/s", {{"/a.B/C", {.handle = answer}}}));
  const auto client = connect(folder.path() + "/s");
  CHECK(absl::IsInternal(client->call("/a.B/C", "not a number", 20s).status()));
  CHECK(must(client->call("/a.B/C", "7", 20s)) == "7");

  const auto pages = must(HttpServer::start("127.0.0.1", 0, [](std::string_view path) {
    return HttpReply{.body = std::to_string(std::stoi(std::string(path.substr(1))))};
  }));
  CHECK(fetch(*pages, "/page").status == 500);
  CHECK(fetch(*pages, "/healthz").status == 500);
  CHECK(fetch(*pages, "/7").body == "7");
}

TEST_CASE("a probe is answered while a page is being made") {
  std::promise<void> began;
  std::promise<void> may_finish;
  const auto server = must(HttpServer::start("127.0.0.1", 0, [&](std::string_view path) {
    if (!is_probe(path)) {
      began.set_value();
      may_finish.get_future().get();
    }
    return HttpReply{.body = std::string(path)};
  }));
  auto slow = std::async(std::launch::async, [&] { return fetch(*server, "/metrics"); });
  began.get_future().get();
  CHECK(fetch(*server, "/healthz").body == "/healthz");
  may_finish.set_value();
  CHECK(slow.get().body == "/metrics");
}

}  // namespace
}  // namespace berth::test
