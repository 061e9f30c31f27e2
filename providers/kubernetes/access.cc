#include "providers/kubernetes/access.h"

#include <absl/strings/escaping.h>
#include <fmt/format.h>

#include <algorithm>

#include "base/os/environment.h"
#include "base/os/files.h"
#include "base/status.h"
#include "base/yaml/yaml_file.h"

namespace berth::kubernetes {
namespace {

constexpr std::size_t kMostBytes = 4 * kMiB;

// The keys of one cluster, context or user. A mapping among them is there, but empty.
class Fields {
 public:
  Fields(std::map<std::string, std::string> values, std::string folder)
      : values_(std::move(values)), folder_(std::move(folder)) {}

  [[nodiscard]] bool has(const std::string& key) const { return values_.contains(key); }
  [[nodiscard]] std::string text(const std::string& key) const {
    return has(key) ? values_.at(key) : "";
  }

  [[nodiscard]] absl::StatusOr<std::string> file(const std::string& key) const {
    const std::string path = text(key);
    if (path.empty()) return "";
    return read_text_file(path.starts_with('/') ? path : folder_ + '/' + path, kMostBytes);
  }

  [[nodiscard]] absl::StatusOr<std::string> data_or_file(const std::string& key) const {
    const std::string encoded = text(key + "-data");
    if (encoded.empty()) return file(key);
    std::string decoded;
    if (absl::Base64Unescape(encoded, &decoded)) return decoded;
    return absl::InvalidArgumentError(key + "-data is not base64");
  }

 private:
  std::map<std::string, std::string> values_;
  std::string folder_;
};

class Kubeconfig {
 public:
  absl::Status read(const std::string& path) {
    ASSIGN_OR_RETURN(const std::string text, read_text_file(path, kMostBytes));
    folder_ = parent_of(path);
    YamlFile file(path);
    file.for_each_document(text, [&](const YamlFile::Entry& document) {
      file.for_each_key(document, {}, [&](const YamlFile::Entry& entry) {
        if (entry.key == "current-context") current_ = entry.value.Scalar();
        if (entry.key != "clusters" && entry.key != "contexts" && entry.key != "users") return;
        file.for_each_item(entry, [&](const YamlFile::Entry& item) { add(file, item); });
      });
    });
    return file.result();
  }

  [[nodiscard]] absl::StatusOr<Fields> find(const std::string& kind,
                                            const std::string& name) const {
    const auto found = entries_.find({kind, name});
    if (found != entries_.end()) return Fields(found->second, folder_);
    return absl::InvalidArgumentError(fmt::format("there is no {} '{}'", kind, excerpt(name)));
  }

  [[nodiscard]] absl::StatusOr<Fields> context() const {
    if (current_.empty()) return absl::InvalidArgumentError("it has no current-context");
    return find("context", current_);
  }

 private:
  void add(YamlFile& file, const YamlFile::Entry& item) {
    const std::string kind = item.key.substr(0, item.key.size() - 1);
    std::string name;
    std::map<std::string, std::string> values;
    file.for_each_key(item, {}, [&](const YamlFile::Entry& part) {
      if (part.key == "name") name = part.value.Scalar();
      if (part.key != kind) return;
      file.for_each_key(part, {}, [&](const YamlFile::Entry& field) {
        if (!field.value.IsNull()) values[field.key] = field.value.Scalar();
      });
    });
    entries_.try_emplace({kind, name}, std::move(values));
  }

  std::string folder_;
  std::string current_;
  std::map<std::pair<std::string, std::string>, std::map<std::string, std::string>> entries_;
};

absl::StatusOr<Access> from_kubeconfig(const Kubeconfig& file, const std::string& api_server) {
  ASSIGN_OR_RETURN(const Fields context, file.context());
  ASSIGN_OR_RETURN(const Fields cluster, file.find("cluster", context.text("cluster")));
  ASSIGN_OR_RETURN(const Fields user, file.find("user", context.text("user")));
  if (parse_bool(cluster.text("insecure-skip-tls-verify")).value_or(false))
    return absl::InvalidArgumentError(
        "insecure-skip-tls-verify is refused; give the cluster's certificate-authority");
  if (!cluster.text("proxy-url").empty())
    return absl::InvalidArgumentError("proxy-url is not supported");
  for (const std::string key : {"exec", "auth-provider", "username", "as"}) {
    if (user.has(key))
      return absl::InvalidArgumentError(fmt::format(
          "a user with '{}' is not supported; give a token, tokenFile or client certificate", key));
  }
  Access access{.tls = {.server_name = cluster.text("tls-server-name")}};
  ASSIGN_OR_RETURN(access.server,
                   parse_https_url(api_server.empty() ? cluster.text("server") : api_server));
  ASSIGN_OR_RETURN(access.tls.authority, cluster.data_or_file("certificate-authority"));
  ASSIGN_OR_RETURN(access.tls.certificate, user.data_or_file("client-certificate"));
  ASSIGN_OR_RETURN(access.tls.key, user.data_or_file("client-key"));
  ASSIGN_OR_RETURN(access.token, user.file("tokenFile"));
  if (access.token.empty()) access.token = user.text("token");
  return access;
}

absl::StatusOr<Access> from_service_account(std::string url) {
  if (url.empty()) {
    const std::string host = environment_variable("KUBERNETES_SERVICE_HOST");
    if (host.empty())
      return absl::FailedPreconditionError(
          "there is no way to the API server: outside a pod, set kubeconfig");
    const auto port = parse_number<std::uint16_t>(environment_variable("KUBERNETES_SERVICE_PORT"));
    url = "https://" + HttpsUrl{.host = host, .port = port.value_or(443)}.authority();
  }
  const std::string folder = "/var/run/secrets/kubernetes.io/serviceaccount/";
  Access access;
  ASSIGN_OR_RETURN(access.server, parse_https_url(url));
  ASSIGN_OR_RETURN(access.token, read_file(folder + "token", kMostBytes));
  ASSIGN_OR_RETURN(access.tls.authority, read_file(folder + "ca.crt", kMostBytes));
  return access;
}

}  // namespace

absl::StatusOr<Access> read_access(const AccessSettings& settings) {
  Access access;
  if (settings.kubeconfig.empty()) {
    ASSIGN_OR_RETURN(access, from_service_account(settings.api_server));
  } else {
    Kubeconfig file;
    RETURN_IF_ERROR(file.read(settings.kubeconfig));
    auto found = from_kubeconfig(file, settings.api_server);
    if (!found.ok()) return with_context(found.status(), settings.kubeconfig);
    access = *std::move(found);
  }
  if (access.tls.server_name.empty()) access.tls.server_name = access.server.host;
  access.token = std::string(trim(access.token));
  if (std::ranges::any_of(access.token, [](char c) { return c <= ' ' || c > '~'; }))
    return absl::InvalidArgumentError("the token has characters that no token has");
  return access;
}

}  // namespace berth::kubernetes
