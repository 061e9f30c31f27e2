#pragma once

#include <nlohmann/json.hpp>

#include "tests/support/agent.h"

namespace berth::test {

bool is_installed(const std::string& program);

// A real kube-apiserver and etcd, with the Node "demo" and the chart's account.
class Cluster {
 public:
  Cluster();
  Cluster(const Cluster&) = delete;
  Cluster& operator=(const Cluster&) = delete;
  ~Cluster();

  // `verb` is stop or start, and is for the API server alone.
  void control(const std::string& verb) const;
  // As the admin. Throws if it fails.
  std::string kubectl(const Words& arguments) const;  // NOLINT(modernize-use-nodiscard)
  void apply(const std::string& yaml) const;
  // Null if there is none.
  [[nodiscard]] nlohmann::json get(const std::string& path) const;
  [[nodiscard]] nlohmann::json topology() const;
  [[nodiscard]] nlohmann::json node_labels() const;

  void add_crd() const;
  // Gives the account exactly what the chart does for these values.
  void grant(const std::string& values) const;
  // Makes the account anew, which voids its tokens, and replaces the token's file.
  void rotate_token() const;
  // How many of the account's requests had one of these verbs, given as "create|update".
  [[nodiscard]] int requests(const std::string& verbs, const std::string& resource) const;

  [[nodiscard]] std::string kubeconfig() const { return folder_.path() + "/berth.kubeconfig"; }
  // The text of another, for the same place.
  [[nodiscard]] std::string kubeconfig_with_certificate() const;

 private:
  TemporaryDirectory folder_;
};

// A kubeconfig whose other files are `ca.crt` and `token` beside it.
std::string kubeconfig_for(int port);

}  // namespace berth::test
