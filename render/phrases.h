#pragma once

// The short descriptions that several outputs share.

#include <string>
#include <vector>

#include "model/id_set.h"
#include "protos/berth.pb.h"

namespace berth::render {

using MemoryList = google::protobuf::RepeatedPtrField<v1::Memory>;

CpuSet cpus_in(const std::string& list);
// "0-1,4", or "?" if there are none.
std::string node_list(const google::protobuf::RepeatedField<std::int32_t>& nodes);
std::string join(const std::vector<std::string>& parts, std::string_view separator = ", ");
std::string or_dash(const std::string& text);

// "ml/trainer/main"; "the node" if there is no pod.
std::string subject(const std::string& namespace_name, const std::string& pod,
                    const std::string& container = {});
// "256Mi@0, hugepages-2Mi 16Mi@0"
std::string memory_phrase(const MemoryList& memory);
// "NUMA nodes 0-1", from its cgroup's cpuset.mems.
std::string effective_mems_phrase(const v1::Container& container);
// "example.com/gpu 0000:41:00.0@0, example.com/token t-0 (unresolved)"
std::string devices_phrase(const v1::Container& container);
// All that it holds; empty if nothing.
std::string holdings_phrase(const v1::Container& container);
// "NVIDIA H200, 140Gi, card1 nvidia0"
std::string device_phrase(const v1::Device& device);
// "2 sockets, 2 NUMA nodes, 4 cores, 8 threads"
std::string machine_phrase(const v1::Topology& topology);

}  // namespace berth::render
