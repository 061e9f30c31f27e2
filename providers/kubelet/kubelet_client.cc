#include "providers/kubelet/kubelet_client.h"

#include "base/status.h"
#include "protos/methods.h"

namespace berth {
namespace {

// Kubelets 1.21 and 1.22 have the method behind a feature gate, and say so under UNKNOWN.
bool never_answers(const absl::Status& status) {
  return absl::IsUnimplemented(status) ||
         (absl::IsUnknown(status) && message_of(status).find("disabled") != std::string::npos);
}

}  // namespace

absl::StatusOr<KubeletClient::Replies> KubeletClient::read(const rpc::ConnectionOptions& options) {
  ASSIGN_OR_RETURN(const Endpoint endpoint, connection_.open(options));
  absl::StatusOr<std::string> list = absl::UnimplementedError("");
  absl::StatusOr<std::string> allocatable = absl::UnimplementedError("");
  if (alpha_only_ != endpoint) list = connection_.ask_for_bytes(methods::pod_resources::kList);
  if (absl::IsUnimplemented(list.status())) {
    // Before 1.20. Its messages are a subset of v1's.
    list = connection_.ask_for_bytes(methods::pod_resources::kAlphaList);
    alpha_only_ = list.ok() ? std::optional(endpoint) : std::nullopt;
  } else if (list.ok()) {
    allocatable = connection_.ask_for_bytes(methods::pod_resources::kGetAllocatableResources);
    if (never_answers(allocatable.status())) allocatable = absl::UnimplementedError("");
  }
  RETURN_IF_ERROR(list.status());
  // Otherwise a new kubelet's partial answer could be taken for the old kubelet's complete one.
  if (!connection_.same_socket())
    return absl::UnavailableError("the kubelet restarted during the read");
  return Replies{
      .list = *std::move(list), .allocatable = std::move(allocatable), .endpoint = endpoint};
}

}  // namespace berth
