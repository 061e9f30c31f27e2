#pragma once

// What Berth answers to the kubelet's calls, for each kind of resource that it advertises.

#include <functional>
#include <memory>
#include <string>

#include "agent/allocate/events.h"
#include "agent/plugins/device/recent_grants.h"
#include "base/rpc/server.h"
#include "protos/deviceplugin.pb.h"

namespace berth {

// All are called on the server's thread, and must not block.
struct PluginAnswers {
  std::function<v1beta1::ListAndWatchResponse()> list;
  std::function<void(const v1beta1::PreferredAllocationRequest&, const rpc::CallPtr&)> prefer;
  std::function<void(const v1beta1::AllocateRequest&, const rpc::CallPtr&)> allocate;
  std::function<absl::Status(const allocate::DeviceIdList&)> pre_start;
};

// For a resource of the config's `devices`. `latest` is called from any thread.
PluginAnswers answers_for_devices(const std::string& resource,
                                  std::function<std::shared_ptr<const Offers>()> latest,
                                  std::shared_ptr<RecentGrants> grants,
                                  const allocate::PostEvent& post);

// For the config's `cpu_resource`, likewise.
PluginAnswers answers_for_cpu_tokens(std::function<allocate::OfferCpuTokens()> latest,
                                     const allocate::PostEvent& post);

}  // namespace berth
