#pragma once

// The device plugin protocol's messages, to and from the Allocator's terms.

#include "agent/allocate/device_requests.h"
#include "protos/deviceplugin.pb.h"

namespace berth {

v1beta1::ListAndWatchResponse device_list(const OfferedResource& resource);
v1beta1::ListAndWatchResponse device_list(const std::map<CpuToken, bool>& health);

std::vector<allocate::DeviceChoice> to_choices(const v1beta1::PreferredAllocationRequest& request);
v1beta1::PreferredAllocationResponse to_message(
    const std::vector<allocate::DeviceIdList>& preferred);

std::vector<allocate::DeviceIdList> to_id_lists(const v1beta1::AllocateRequest& request);
v1beta1::AllocateResponse to_message(const std::vector<allocate::DeviceAccess>& containers,
                                     NvidiaInjection injection);

}  // namespace berth
