#include "providers/kubernetes/api_client.h"

#include <fmt/format.h>

#include <utility>

#include "base/json/parse_json.h"
#include "base/status.h"
#include "base/text.h"
#include "model/version.h"

namespace berth::kubernetes {
namespace {

using namespace std::chrono_literals;

constexpr Duration kRequestTime = 10s;
// Most servers send a watch a bookmark once a minute. One without a watch cache sends none.
constexpr Duration kLongestQuiet = 5min;
constexpr std::size_t kLongestMessage = 400;
constexpr std::size_t kMostListBytes = 64 * kMiB;
constexpr unsigned kGone = 410;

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

std::string selector_query(const ApiObject& api_object) {
  return "?fieldSelector=" + percent_encode(api_object.name.empty()
                                                ? api_object.field_selector
                                                : "metadata.name=" + api_object.name);
}

std::string serialised(const Json& object) {
  return object.dump(-1, ' ', false, Json::error_handler_t::replace);
}

// Null if it is not JSON.
Json parse_reply(std::string_view text) { return parse_bounded_json(text).value_or(Json()); }

// managedFields are most of an object's size, and the server keeps them if an update has none.
Json without_managed_fields(Json object) {
  if (object.contains("metadata") && object["metadata"].is_object())
    object["metadata"].erase("managedFields");
  return object;
}

absl::Status refusal(const HttpsReply& reply, std::string_view verb, const ApiObject& api_object) {
  const Json status = parse_reply(reply.body);

  const std::string said = printable(trim(
      (status.is_object() ? text_at(status, "/message") : reply.body).substr(0, kLongestMessage)));
  switch (reply.status) {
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
    case kGone: return absl::OutOfRangeError(said);
    case 400:
    case 422: return absl::InvalidArgumentError(said);
    case 429: return absl::ResourceExhaustedError("the API server is throttling us");
    default:
      return absl::UnavailableError(
          fmt::format("the API server answers {}: {}", reply.status, said));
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
      connection_->is_reusable())
    return absl::OkStatus();
  connection_.reset();
  ASSIGN_OR_RETURN(connection_,
                   HttpsConnection::open(access.server, access.tls, cancel_, deadline));
  connected_to_ = std::move(peer);
  return absl::OkStatus();
}

absl::StatusOr<std::string> ApiClient::send(const ApiObject& api_object, const Request& request) {
  retry_after_ = {};
  const auto access = read_access(settings_);
  // A missing file must not pass for a missing object.
  if (!access.ok()) return absl::FailedPreconditionError(message_of(access.status()));
  HttpsRequest https{.method = request.method,
                     .target = access->server.path + collection_path(api_object) + request.suffix,
                     .headers = {{"User-Agent", fmt::format("berth/{}", kVersion)},
                                 {"Accept", "application/json"},
                                 {"Content-Type", std::string(request.content_type)}},
                     .body = request.body,
                     .max_reply_bytes = request.most_reply_bytes,
                     .consume = request.consume,
                     .longest_quiet = kLongestQuiet};
  if (api_object.metadata_only)
    https.headers["Accept"] = fmt::format(
        "application/json;as=PartialObjectMetadata{};g=meta.k8s.io;v=v1,application/json",
        request.verb == "list" ? "List" : "");
  if (!access->token.empty()) https.headers["Authorization"] = "Bearer " + access->token;

  const TimePoint deadline = Clock::now() + kRequestTime;
  const absl::Status connected = connect(*access, deadline);
  auto reply = connected.ok() ? connection_->send(https, deadline) : connected;
  last_used_ = Clock::now();
  if (!reply.ok() || !connection_->is_reusable()) connection_.reset();
  if (!reply.ok()) return with_context(reply.status(), "API server " + access->server.authority());

  const auto seconds = parse_number<unsigned>(reply->retry_after);
  retry_after_ = std::min<Duration>(std::chrono::seconds(seconds.value_or(0)), 1h);
  if (reply->status / 100 != 2) return refusal(*reply, request.verb, api_object);
  return std::move(reply->body);
}

absl::StatusOr<Json> ApiClient::call(const ApiObject& api_object, const Request& request) {
  ASSIGN_OR_RETURN(const std::string body, send(api_object, request));
  Json object = parse_reply(body);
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

absl::StatusOr<std::string> ApiClient::list(const ApiObject& api_object,
                                            const std::function<void(Json)>& take) {
  Request request{.verb = "list", .method = "GET", .suffix = selector_query(api_object)};
  if (api_object.name.empty()) {
    // As the kubelet does. The server then answers from its cache, where it would otherwise read
    // the whole cluster's objects from etcd for each node.
    request.suffix += "&resourceVersion=0";
    request.most_reply_bytes = kMostListBytes;
  }
  ASSIGN_OR_RETURN(const std::string body, send(api_object, request));
  const auto list = parse_bounded_list(
      body, "items", [&](Json item) { take(without_managed_fields(std::move(item))); });
  if (!list.ok() || !list->is_object() || !list->contains("items"))
    return absl::DataLossError("the API server's reply is not a list");
  return text_at(*list, "/metadata/resourceVersion");
}

absl::Status ApiClient::watch(const ApiObject& api_object, const std::string& resource_version,
                              Duration length,
                              const std::function<void(const std::string& type, Json)>& take) {
  const auto consume = [&](std::string& body) -> absl::Status {
    for (std::size_t end = 0; (end = body.find('\n')) != std::string::npos;
         body.erase(0, end + 1)) {
      Json event = parse_reply(std::string_view(body).substr(0, end));
      const std::string type = text_at(event, "/type");
      if (type.empty() || !event["object"].is_object())
        return absl::DataLossError("the watch has sent something that is no event");
      if (type == "ERROR")
        return {event["object"]["code"] == kGone ? absl::StatusCode::kOutOfRange
                                                 : absl::StatusCode::kUnavailable,
                "the watch broke: " +
                    printable(text_at(event, "/object/message").substr(0, kLongestMessage))};
      take(type, without_managed_fields(std::move(event["object"])));
    }
    return absl::OkStatus();
  };
  const std::string query =
      fmt::format("{}&watch=true&allowWatchBookmarks=true&timeoutSeconds={:.0f}&resourceVersion={}",
                  selector_query(api_object), to_seconds(length), percent_encode(resource_version));
  return send(api_object, {.verb = "watch", .method = "GET", .suffix = query, .consume = consume})
      .status();
}

}  // namespace berth::kubernetes
