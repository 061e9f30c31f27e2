#pragma once

#include <absl/status/statusor.h>

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>

namespace berth {

// These are answered on the server's own thread, so they never wait for a page to be made.
inline bool is_probe(std::string_view path) { return path == "/healthz" || path == "/readyz"; }

struct HttpReply {
  unsigned status = 200;
  std::string body;
  std::string content_type = "text/plain; charset=utf-8";
};

// Serves GET and HEAD, with one thread for the connections and one to make pages. Slow or idle
// clients time out, and when there are too many the oldest is dropped, so they cannot keep a probe
// out.
class HttpServer {
 public:
  using Handler = std::function<HttpReply(std::string_view path)>;

  static absl::StatusOr<std::unique_ptr<HttpServer>> start(const std::string& host,
                                                           std::uint16_t port, Handler handler);
  virtual ~HttpServer() = default;

  // HOST:PORT, with the port that was chosen if 0 was asked for.
  [[nodiscard]] virtual std::string address() const = 0;
};

}  // namespace berth
