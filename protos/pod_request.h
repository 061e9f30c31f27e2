#pragma once

#include <absl/status/statusor.h>

#include "model/annotation_facts.h"
#include "model/dra.h"
#include "model/workload.h"
#include "protos/api_facts.pb.h"
#include "protos/plan.pb.h"
#include "protos/requests.pb.h"

namespace berth {

// Quantities, by resource.
using ResourceTexts = google::protobuf::Map<std::string, std::string>;
void store_resources(const Resources& resources, ResourceTexts& texts);
absl::StatusOr<Resources> to_resources(const ResourceTexts& texts, std::size_t most = 64);

// Leaves out the annotations that no policy reads: kubectl's last-applied-configuration
// holds the whole manifest.
v1::PodRequest to_message(const PodSpec& pod);
absl::StatusOr<PodSpec> to_spec(const v1::PodRequest& message);

facts::Requests to_message(const RequestsReading& reading);
absl::StatusOr<RequestsReading> to_reading(const facts::Requests& message);

facts::AnnotationFacts to_message(const AnnotationFacts& facts);
AnnotationFacts to_annotation_facts(const facts::AnnotationFacts& message);

v1::DeviceClass to_message(const DeviceClass& device_class);
DeviceClass to_device_class(const v1::DeviceClass& message);

}  // namespace berth
