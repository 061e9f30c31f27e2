#pragma once

#include <absl/status/statusor.h>

#include <stop_token>

#include "config/config.h"
#include "model/readings.h"

namespace berth {

// Asks the runtime what each running container of the listing requests, as enforcement would. A
// container that it cannot describe is left out. It blocks.
absl::StatusOr<RequestsReading> read_requests(const Config& config,
                                              const std::shared_ptr<const Topology>& topology,
                                              const std::shared_ptr<const RuntimeReading>& listing,
                                              const std::stop_token& stop);

}  // namespace berth
