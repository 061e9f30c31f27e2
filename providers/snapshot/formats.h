#pragma once

// Each snapshot file, to and from text or its message.

#include <absl/status/statusor.h>
#include <google/protobuf/message.h>

#include <string>

#include "base/pattern.h"
#include "base/status.h"
#include "model/kernel.h"
#include "model/runtime.h"
#include "protos/driver_facts.pb.h"
#include "providers/snapshot/snapshot_files.h"

namespace berth {

// Takes field names in either spelling, and skips unknown ones, unless there are no others.
absl::Status parse_message(const std::string& json, google::protobuf::Message& message);
std::string print_message(const google::protobuf::Message& message);

template <typename Message>
absl::StatusOr<Message> read_message(const SnapshotFiles& snapshot, const std::string& name) {
  ASSIGN_OR_RETURN(const std::string text, snapshot.text(name));
  Message message;
  RETURN_IF_ERROR(with_context(parse_message(text, message), snapshot.path_of(name)));
  return message;
}

absl::StatusOr<RuntimeReading> parse_cri(const std::string& json,
                                         const std::vector<Pattern>& annotations);
std::string print_cri(const RuntimeReading& reading);

absl::StatusOr<KernelReading> parse_cgroups(const std::string& table);
std::string print_cgroups(const KernelReading& reading);

facts::Usage to_message(const UsageReading& reading);
UsageReading to_reading(const facts::Usage& message);

facts::Pci to_message(const PciReading& reading);
PciReading to_reading(const facts::Pci& message);

}  // namespace berth
