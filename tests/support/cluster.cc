#include "tests/support/cluster.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

namespace berth::test {
namespace {

constexpr const char* kControlPlane = "tests/fleet/control_plane.sh";

std::string output_of(const Words& command) {
  Output output = run(Words{"/usr/bin/env"} + command);
  if (output.status != 0)
    throw std::runtime_error(fmt::format("{}: {}", fmt::join(command, " "), output.err));
  return std::move(output.out);
}

}  // namespace

bool is_installed(const std::string& program) {
  return run({"/bin/sh", "-c", "command -v \"$0\"", program}).status == 0;
}

std::string kubeconfig_for(int port) {
  return fmt::format(R"(
current-context: it
contexts: [{{name: it, context: {{cluster: it, user: it}}}}]
clusters: [{{name: it, cluster: {{server: "https://127.0.0.1:{}", certificate-authority: ca.crt}}}}]
users: [{{name: it, user: {{tokenFile: token}}}}]
)",
                     port);
}

Cluster::Cluster() {
  control("up");
  try {
    apply("{apiVersion: v1, kind: Node, metadata: {name: demo, labels: {rack: r1}}}");
    rotate_token();
    must(write_file(kubeconfig(), kubeconfig_for(*read_number<int>(folder_.path() + "/port"))));
  } catch (const std::exception&) {
    control("down");
    throw;
  }
}

Cluster::~Cluster() { run({kControlPlane, "down", folder_.path()}); }

void Cluster::control(const std::string& verb) const {
  output_of({kControlPlane, verb, folder_.path()});
}

std::string Cluster::kubectl(const Words& arguments) const {
  return output_of(Words{"kubectl", "--kubeconfig", folder_.path() + "/admin.kubeconfig",
                         "--cache-dir", folder_.path() + "/cache"} +
                   arguments);
}

void Cluster::apply(const std::string& yaml) const {
  must(write_file(folder_.path() + "/objects.yaml", "---\n" + yaml));
  kubectl({"apply", "--validate=false", "-f", folder_.path() + "/objects.yaml"});
}

nlohmann::json Cluster::get(const std::string& path) const {
  try {
    return nlohmann::json::parse(kubectl({"get", "--raw", path}));
  } catch (const std::runtime_error& error) {
    if (!has(error.what(), "NotFound")) throw;
    return nullptr;
  }
}

nlohmann::json Cluster::topology() const {
  return get("/apis/topology.node.k8s.io/v1alpha2/noderesourcetopologies/demo");
}

nlohmann::json Cluster::node_labels() const {
  return get("/api/v1/nodes/demo").at("metadata").at("labels");
}

std::string Cluster::kubeconfig_with_certificate() const {
  std::string text = must(read_file(kubeconfig()));
  constexpr std::string_view kToken = "tokenFile: token";
  return text.replace(text.find(kToken), kToken.size(),
                      "client-certificate: admin.crt, client-key: admin.key");
}

void Cluster::add_crd() const {
  kubectl({"apply", "-f", "tests/fleet/topology_crd.yaml"});
  kubectl({"wait", "--for=condition=Established", "-f", "tests/fleet/topology_crd.yaml"});
}

void Cluster::grant(const std::string& values) const {
  apply(output_of({"helm", "template", "berth", "packaging/helm/berth", "--no-hooks",
                   "--namespace=kube-system", "--set", values, "--api-versions",
                   "admissionregistration.k8s.io/v1/ValidatingAdmissionPolicy"}));
}

void Cluster::rotate_token() const {
  kubectl({"-n", "kube-system", "delete", "serviceaccount", "berth", "--ignore-not-found"});
  kubectl({"-n", "kube-system", "create", "serviceaccount", "berth"});
  must(write_file(folder_.path() + "/token",
                  kubectl({"-n", "kube-system", "create", "token", "berth"})));
}

int Cluster::requests(const std::string& verbs, const std::string& resource) const {
  const std::string log = read_file(folder_.path() + "/audit.log").value_or("");
  return static_cast<int>(std::ranges::count_if(split(log, '\n'), [&](std::string_view line) {
    const auto entry = nlohmann::json::parse(line, nullptr, false);
    return entry.is_object() && has(verbs, entry.at("verb").get<std::string>()) &&
           entry.value(nlohmann::json::json_pointer("/objectRef/resource"), "") == resource;
  }));
}

}  // namespace berth::test
