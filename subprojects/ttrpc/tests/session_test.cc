#include "ttrpc/session.h"

#include <doctest/doctest.h>

#include <random>
#include <vector>

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size);

namespace ttrpc {
namespace {

using namespace std::string_literals;

std::string framed(std::uint32_t channel, std::uint32_t length, std::uint32_t stream, char type,
                   const std::string& body = "") {
  std::string message;
  append_u32(length, message);
  append_u32(stream, message);
  std::string bytes;
  append_frame(channel, message + type + '\0' + body, bytes);
  return bytes;
}

TEST_SUITE("ttrpc") {
  TEST_CASE("a call has the bytes that containerd accepted") {
    Session session;
    CHECK(session.call({.channel = 2,
                        .service = "nri.pkg.api.v1alpha1.Runtime",
                        .method = "RegisterPlugin",
                        .payload = "\x0a\x04"
                                   "demo\x12\x02"
                                   "50"}) == 1U);
    CHECK(session.take_output() ==
          "\0\0\0\x02\0\0\0\x44\0\0\0\x3a\0\0\0\x01\x01\0\x0a\x1cnri.pkg.api.v1alpha1."
          "Runtime\x12\x0eRegisterPlugin\x1a\x0a\x0a\x04"
          "demo\x12\x02"
          "50"s);
  }

  TEST_CASE("calls and replies arrive whole, however the bytes are cut") {
    for (const std::size_t step : {1, 7, 4096, 1'000'000}) {
      Session client;
      Session server;
      const std::vector<std::string> payloads = {"", "small", std::string(20'000, 'x')};
      for (const std::string& payload : payloads)
        client.call(
            {.channel = 1, .method = "M", .payload = payload, .timeout = std::chrono::seconds(2)});
      const std::string bytes = client.take_output();
      for (std::size_t at = 0; at < bytes.size(); at += step) {
        server.receive(std::string_view(bytes).substr(at, step));
        while (const auto message = server.next()) {
          const auto& request = std::get<Request>(*message);
          CHECK(request.timeout == std::chrono::seconds(2));
          server.reply(request, {.code = request.payload.empty() ? kUnimplemented : 0,
                                 .payload = request.payload});
        }
      }
      client.receive(server.take_output());
      for (std::uint32_t i = 0; i < payloads.size(); ++i) {
        const auto response = std::get<Response>(client.next().value());
        CHECK(response.stream == (2 * i) + 1);
        CHECK(response.payload == payloads[i]);
        CHECK(response.code == (i == 0 ? kUnimplemented : 0));
      }
    }
  }

  TEST_CASE("no message starts with a frame of more than 4096 bytes, or takes more than two") {
    for (std::size_t size = 4070; size < 4100; ++size) {
      Session session;
      session.reply({.channel = 1, .stream = 1}, {.payload = std::string(size, 'x')});
      Demultiplexer frames;
      frames.receive(session.take_output());
      CHECK(frames.next().value().payload.size() <= 4096);
      frames.next();
      CHECK_FALSE(frames.next());
    }
  }

  TEST_CASE("sizes are limited before anything is buffered") {
    for (const std::string& bytes :
         {"\0\0\0\x01\x01\0\0\x01"s, framed(1, kMaxMessageBytes + 1, 1, 1), framed(1, 0, 1, 9),
          framed(2, 1, 1, 2, "\xff")}) {
      Session session;
      session.receive(bytes);
      CHECK_FALSE(session.next());
      CHECK_FALSE(session.error().empty());
    }
    Session session;
    const std::string huge(kMaxMessageBytes, 'x');
    CHECK_FALSE(session.call({.channel = 1, .payload = huge}));
    session.reply({.channel = 1, .stream = 1}, {.payload = huge});
    session.receive(session.take_output());
    CHECK(std::get<Response>(session.next().value()).code == kResourceExhausted);
  }

  TEST_CASE("a bad request is refused, other channels are dropped, and the connection lives") {
    Session server;
    server.receive(framed(1, 0, 2, 1) + framed(7, 0, 1, 1) + framed(1, 1, 3, 1, "\xff") +
                   framed(1, 0, 3, 1) + framed(1, 0, 5, 3) + framed(1, 0, 5, 1));
    CHECK(std::get<Request>(server.next().value()).stream == 5);
    CHECK(server.error().empty());
    Session client;
    client.receive(server.take_output());
    for (int i = 0; i < 3; ++i)
      CHECK(std::get<Response>(client.next().value()).code == kInvalidArgument);
    CHECK_FALSE(client.next());
  }

  TEST_CASE("the fuzz target survives mutations of a good exchange") {
    Session session;
    for (const std::uint32_t channel : {1U, 2U, 1U})
      session.call({.channel = channel, .service = "s", .method = "m", .payload = "p"});
    const std::string good = "x" + session.take_output();
    std::mt19937 random(1);
    for (int round = 0; round < 5000; ++round) {
      std::vector<std::uint8_t> bytes(good.begin(), good.end());
      for (int i = 0; i < 3; ++i)
        bytes[random() % bytes.size()] =
            static_cast<std::uint8_t>(random() % 2 == 0 ? random() : random() % 4);
      REQUIRE(LLVMFuzzerTestOneInput(bytes.data(), bytes.size()) == 0);
    }
  }
}

}  // namespace
}  // namespace ttrpc
