#pragma once

// The ledger is Berth's checkpoint of its placements. The file is one line, "berth-ledger FORMAT
// CHECKSUM", and then a ledger.Ledger message, of which CHECKSUM is the XXH3 in hexadecimal.

#include <absl/status/statusor.h>

#include <string>

#include "model/placement.h"
#include "protos/ledger.pb.h"

namespace berth {

inline constexpr int kLedgerFormat = 1;

inline std::string ledger_path(const std::string& state_dir) { return state_dir + "/ledger"; }

inline std::string damaged_ledger_path(const std::string& state_dir) {
  return ledger_path(state_dir) + ".damaged";
}

// Of a reading, the message has the policy's name, the placements, the foreign cpusets, the
// released pods and the leftover pins.
ledger::Ledger to_message(const PlacementReading& reading);
absl::StatusOr<PlacementReading> to_reading(const ledger::Ledger& message);

// NOT_FOUND if there is none.
absl::StatusOr<PlacementReading> read_ledger(const std::string& path);
// The content of the file. Fails if it would be too large to read back.
absl::StatusOr<std::string> serialise_ledger(const PlacementReading& reading);

}  // namespace berth
