#include "providers/kubernetes/api_client.h"

#include <fmt/format.h>

#include <utility>
// Boost 1.74 needs <utility> first.
#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/string_body.hpp>

#include "base/json/parse_json.h"
#include "base/status.h"
#include "base/text.h"
#include "model/version.h"

namespace berth::kubernetes {
namespace {

using namespace std::chrono_literals;
namespace http = boost::beast::http;
using Reply = http::response<http::string_body>;

constexpr Duration kRequestTime = 10s;
// The server sends a watch a bookmark about once a minute.
constexpr Duration kLongestQuiet = 5min;
constexpr std::size_t kLongestMessage = 400;
constexpr std::size_t kMostReplyBytes = 4 * kMiB;  // etcd takes objects of 1.5 MiB.

std::string collection_path(const ApiObject& api_object) {
  const bool core = api_object.group_version.find('/') == std::string::npos;
  return fmt::format("/{}/{}{}/{}", core ? "api" : "apis", api_object.group_version,
                     api_object.namespace_name.empty()
                         ? ""
                         : "/namespaces/" + percent_encode(api_object.namespace_name),
                     api_object.resource);
}

// "nodes", "daemonsets.apps".
std::string resource_name(const ApiObject& api_object) {
  const std::size_t slash = api_object.group_version.find('/');
  return slash == std::string::npos
             ? api_object.resource
             : api_object.resource + '.' + api_object.group_version.substr(0, slash);
}

std::string name_suffix(const ApiObject& api_object) {
  return '/' + percent_encode(api_object.name);
}

std::string serialised(const Json& object) {
  return object.dump(-1, ' ', false, Json::error_handler_t::replace);
}

// Null if it is not JSON.
Json parse_reply(std::string_view text) { return parse_bounded_json(text).value_or(Json()); }

// They are most of an object's size, and the server keeps them if an update has none.
Json without_managed_fields(Json object) {
  if (object.contains("metadata") && object["metadata"].is_object())
    object["metadata"].erase("managedFields");
  return object;
}

absl::StatusOr<Reply> read_reply(TlsConnection& connection, TimePoint deadline,
                                 const std::function<absl::Status(std::string&)>& consume) {
  http::response_parser<http::string_body> parser;
  parser.eager(true);
  parser.header_limit(64 * kKiB);
  parser.body_limit(consume ? 64 * kMiB : kMostReplyBytes);
  std::string input;
  while (!parser.is_done()) {
    const std::size_t before = input.size();
    RETURN_IF_ERROR(connection.read(input, deadline));
    boost::system::error_code error;
    if (input.size() == before) {
      if (parser.is_header_done()) parser.put_eof(error);
      if (!parser.is_done()) return absl::UnavailableError("it hung up");
    }
    while (!input.empty() && !error && !parser.is_done())
      input.erase(0, parser.put(boost::asio::buffer(input), error));
    if (error == http::error::body_limit ||
        input.size() + parser.get().body().size() > kMostReplyBytes)
      return absl::ResourceExhaustedError("its reply is larger than " +
                                          format_bytes(kMostReplyBytes));
    if (error && error != http::error::need_more)
      return absl::DataLossError("its reply is not HTTP: " + error.message());
    if (consume && parser.is_header_done() && parser.get().result() == http::status::ok) {
      RETURN_IF_ERROR(consume(parser.get().body()));
      deadline = Clock::now() + kLongestQuiet;
    }
  }
  return parser.release();
}

absl::Status refusal(const Reply& reply, std::string_view verb, const ApiObject& api_object) {
  const Json status = parse_reply(reply.body());

  const std::string said =
      printable(trim((status.is_object() ? text_at(status, "/message") : reply.body())
                         .substr(0, kLongestMessage)));
  switch (reply.result_int()) {
    case 401: return absl::UnauthenticatedError("the API server does not accept our credentials");
    case 403:
      // Admission says 403 too, as in a namespace that is being deleted.
      if (text_at(status, "/details/causes/0/reason") == "NamespaceTerminating")
        return absl::InvalidArgumentError(said);
      return absl::PermissionDeniedError(
          fmt::format("missing permission to {} {}: {}", verb, resource_name(api_object), said));
    case 404:
      // Only a resource that the server has can name an object that it lacks.
      if (!text_at(status, "/details/name").empty()) return absl::NotFoundError(said);
      return absl::UnimplementedError(
          fmt::format("the API server has no {} in {}; is its CRD installed?",
                      resource_name(api_object), api_object.group_version));
    case 409: return absl::AbortedError(said);
    case 400:
    case 422: return absl::InvalidArgumentError(said);
    case 429: return absl::ResourceExhaustedError("the API server is throttling us");
    default:
      return absl::UnavailableError(
          fmt::format("the API server answers {}: {}", reply.result_int(), said));
  }
}

}  // namespace

std::string text_at(const Json& object, const std::string& pointer) {
  const Json::json_pointer place(pointer);
  return object.contains(place) && object[place].is_string() ? object[place].get<std::string>()
                                                             : "";
}

absl::Status ApiClient::connect(const Access& access, TimePoint deadline) {
  std::pair peer(access.server, access.tls);
  // Firewalls forget idle connections without a word.
  if (connection_ && peer == connected_to_ && Clock::now() - last_used_ < 60s &&
      connection_->is_quiet())
    return absl::OkStatus();
  connection_.reset();
  ASSIGN_OR_RETURN(connection_, TlsConnection::open(access.server, access.tls, cancel_, deadline));
  connected_to_ = std::move(peer);
  return absl::OkStatus();
}

absl::StatusOr<Json> ApiClient::call(const ApiObject& api_object, const Request& request) {
  retry_after_ = {};
  const auto access = read_access(settings_);
  // A missing file must not pass for a missing object.
  if (!access.ok()) return absl::FailedPreconditionError(message_of(access.status()));
  const std::string text = fmt::format(
      "{} {}{}{} HTTP/1.1\r\nHost: {}\r\nUser-Agent: berth/{}\r\nAccept: {}application/json\r\n{}"
      "Content-Type: {}\r\nContent-Length: {}\r\n\r\n{}",
      request.method, access->server.path, collection_path(api_object), request.suffix,
      access->server.authority(), kVersion,
      api_object.metadata_only
          ? fmt::format("application/json;as=PartialObjectMetadata{};g=meta.k8s.io;v=v1,",
                        request.verb == "list" ? "List" : "")
          : "",
      access->token.empty() ? "" : "Authorization: Bearer " + access->token + "\r\n",
      request.content_type, request.body.size(), request.body);

  const TimePoint deadline = Clock::now() + kRequestTime;
  absl::Status status = connect(*access, deadline);
  if (status.ok()) status = connection_->write(text, deadline);
  const auto reply = status.ok() ? read_reply(*connection_, deadline, request.consume) : status;
  last_used_ = Clock::now();
  if (!reply.ok() || !reply->keep_alive()) connection_.reset();
  if (!reply.ok()) return with_context(reply.status(), "API server " + access->server.authority());

  const auto header = (*reply)[http::field::retry_after];
  const auto seconds = parse_number<unsigned>({header.data(), header.size()});
  retry_after_ = std::min<Duration>(std::chrono::seconds(seconds.value_or(0)), 1h);
  if (reply->result_int() / 100 != 2) return refusal(*reply, request.verb, api_object);
  if (request.consume) return Json();
  Json object = parse_reply(reply->body());
  if (!object.is_object())
    return absl::DataLossError("the API server's reply is not a JSON object");
  return without_managed_fields(std::move(object));
}

absl::StatusOr<Json> ApiClient::get(const ApiObject& api_object) {
  return call(api_object, {.verb = "get", .method = "GET", .suffix = name_suffix(api_object)});
}

absl::StatusOr<Json> ApiClient::create(const ApiObject& api_object, const Json& object) {
  return call(api_object, {.verb = "create", .method = "POST", .body = serialised(object)});
}

absl::StatusOr<Json> ApiClient::update(const ApiObject& api_object, const Json& object) {
  return call(api_object, {.verb = "update",
                           .method = "PUT",
                           .suffix = name_suffix(api_object),
                           .body = serialised(object)});
}

absl::StatusOr<Json> ApiClient::patch(const ApiObject& api_object, const Json& changes) {
  return call(api_object, {.verb = "patch",
                           .method = "PATCH",
                           .suffix = name_suffix(api_object),
                           .content_type = changes.is_array() ? "application/json-patch+json"
                                                              : "application/merge-patch+json",
                           .body = serialised(changes)});
}

absl::Status ApiClient::remove(const ApiObject& api_object, const std::string& uid) {
  return call(api_object, {.verb = "delete",
                           .method = "DELETE",
                           .suffix = name_suffix(api_object),
                           .body = serialised({{"preconditions", {{"uid", uid}}}})})
      .status();
}

absl::Status ApiClient::watch(const ApiObject& api_object, Duration length,
                              const std::function<void(Json)>& seen) {
  // A watch with no version to start from says nothing of an absent object, and Kubernetes 1.34
  // refuses it on an older etcd.
  const std::string selector =
      "?fieldSelector=" + percent_encode("metadata.name=" + api_object.name);
  ASSIGN_OR_RETURN(Json list,
                   call(api_object, {.verb = "list", .method = "GET", .suffix = selector}));
  Json& items = list["items"];
  seen(items.empty() ? Json() : without_managed_fields(std::move(items.at(0))));

  const auto consume = [&](std::string& body) -> absl::Status {
    for (std::size_t end = 0; (end = body.find('\n')) != std::string::npos;
         body.erase(0, end + 1)) {
      Json event = parse_reply(std::string_view(body).substr(0, end));
      const std::string type = text_at(event, "/type");
      if (type == "BOOKMARK") continue;
      if (type == "ERROR" || type.empty() || !event["object"].is_object())
        return absl::UnavailableError(
            "the watch broke: " +
            printable(text_at(event, "/object/message").substr(0, kLongestMessage)));
      seen(type == "DELETED" ? Json() : without_managed_fields(std::move(event["object"])));
    }
    return absl::OkStatus();
  };
  return call(
             api_object,
             {.verb = "watch",
              .method = "GET",
              .suffix = fmt::format(
                  "{}&watch=true&allowWatchBookmarks=true&timeoutSeconds={:.0f}&resourceVersion={}",
                  selector, to_seconds(length),
                  percent_encode(text_at(list, "/metadata/resourceVersion"))),
              .consume = consume})
      .status();
}

}  // namespace berth::kubernetes
