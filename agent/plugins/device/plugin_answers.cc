#include "agent/plugins/device/plugin_answers.h"

#include "agent/plugins/device/device_messages.h"
#include "base/rpc/handler.h"
#include "base/status.h"
#include "base/text.h"

namespace berth {
namespace {

absl::StatusOr<CpuTokens> parse_tokens(const allocate::DeviceIdList& ids) {
  CpuTokens tokens;
  for (const std::string& id : ids) {
    const auto token = CpuToken::parse(id);
    if (!token) return absl::NotFoundError("'" + excerpt(id) + "' is no CPU token");
    tokens.insert(*token);
  }
  return tokens;
}

// The kubelet has narrowed the choice to the NUMA nodes that it wants. Filling one after the other
// keeps a container on few, and in whole cores.
allocate::DeviceIdList preferred_tokens(const allocate::DeviceChoice& choice) {
  CpuTokens chosen = parse_tokens(choice.required).value_or(CpuTokens());
  for (const CpuToken& token : parse_tokens(choice.available).value_or(CpuTokens())) {
    if (chosen.size() < choice.count) chosen.insert(token);
  }
  allocate::DeviceIdList ids;
  for (const CpuToken& token : chosen) ids.push_back(token.str());
  return ids;
}

void allocate_tokens(const v1beta1::AllocateRequest& request, const rpc::CallPtr& call,
                     const allocate::PostEvent& post) {
  allocate::AllocateCpuTokens event;
  v1beta1::AllocateResponse response;
  for (const allocate::DeviceIdList& ids : to_id_lists(request)) {
    const auto tokens = parse_tokens(ids);
    if (!tokens.ok()) {
      call->finish(tokens.status());
      return;
    }
    event.containers.push_back(*tokens);
    response.add_container_responses();
  }
  event.reply = [call, bytes = rpc::serialise(response)](const absl::Status& status) {
    call->reply(status.ok() ? absl::StatusOr<rpc::Bytes>(bytes) : status);
  };
  post(std::move(event));
}

}  // namespace

PluginAnswers answers_for_devices(const std::string& resource,
                                  std::function<std::shared_ptr<const Offers>()> latest,
                                  std::shared_ptr<RecentGrants> grants,
                                  const allocate::PostEvent& post) {
  const auto offer = [resource,
                      latest = std::move(latest)]() -> std::shared_ptr<const OfferedResource> {
    const std::shared_ptr<const Offers> offers = latest();
    const auto found = offers->resources.find(resource);
    if (found != offers->resources.end()) return {offers, &found->second};
    return std::make_shared<const OfferedResource>(
        OfferedResource{.spec = {.name = "a withdrawn resource"}});
  };
  const auto prefer = [offer, post](const v1beta1::PreferredAllocationRequest& request,
                                    const rpc::CallPtr& call) {
    const auto reply = [call](const auto& preferred) {
      call->reply(rpc::serialise(to_message(preferred)));
    };
    post(allocate::PreferDevices{
        .resource = offer(), .containers = to_choices(request), .reply = reply});
  };
  const auto grant = [offer, post, grants = std::move(grants)](
                         const v1beta1::AllocateRequest& request, const rpc::CallPtr& call) {
    const auto offered = offer();
    const std::vector<allocate::DeviceIdList> containers = to_id_lists(request);
    const auto reply = [call, offered, containers, grants](const auto& access) {
      const absl::Status status =
          access.ok() ? grants->add(*offered, containers, Clock::now()) : access.status();
      if (status.ok())
        call->reply(rpc::serialise(to_message(*access, offered->spec.nvidia)));
      else
        call->finish(status);
    };
    post(allocate::AllocateDevices{.resource = offered, .containers = containers, .reply = reply});
  };
  return {.list = [offer] { return device_list(*offer()); },
          .prefer = prefer,
          .allocate = grant,
          // It only checks the devices' health, so it does not go to the Allocator.
          .pre_start =
              [offer](const allocate::DeviceIdList& ids) {
                return allocate::device_access(*offer(), {ids}).status();
              }};
}

PluginAnswers answers_for_cpu_tokens(std::function<allocate::OfferCpuTokens()> latest,
                                     const allocate::PostEvent& post) {
  const auto prefer = [](const v1beta1::PreferredAllocationRequest& request,
                         const rpc::CallPtr& call) {
    std::vector<allocate::DeviceIdList> preferred;
    for (const allocate::DeviceChoice& choice : to_choices(request))
      preferred.push_back(preferred_tokens(choice));
    call->reply(rpc::serialise(to_message(preferred)));
  };
  return {
      .list = [latest = std::move(latest)] { return device_list(latest().health); },
      .prefer = prefer,
      .allocate = [post](const auto& request,
                         const rpc::CallPtr& call) { allocate_tokens(request, call, post); },
      .pre_start = [](const allocate::DeviceIdList& ids) { return parse_tokens(ids).status(); }};
}

}  // namespace berth
