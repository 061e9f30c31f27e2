// Whatever comes in, nothing may crash, and what goes out must be readable.

#include <cstdlib>

#include "ttrpc/session.h"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  if (size == 0) return 0;
  const std::size_t step = 1 + data[0];
  const std::string_view bytes(reinterpret_cast<const char*>(data + 1), size - 1);
  ttrpc::Session session;
  ttrpc::Session peer;
  for (std::size_t at = 0; at < bytes.size(); at += step) {
    session.receive(bytes.substr(at, step));
    while (const auto message = session.next()) {
      if (const auto* request = std::get_if<ttrpc::Request>(&*message))
        session.reply(*request, {.payload = request->payload});
    }
    peer.receive(session.take_output());
    while (const auto message = peer.next()) {
      if (!std::holds_alternative<ttrpc::Response>(*message)) std::abort();
    }
    if (!peer.error().empty()) std::abort();
  }
  return 0;
}
