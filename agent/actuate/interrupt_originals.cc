#include "agent/actuate/interrupt_originals.h"

#include <fmt/format.h>

#include "base/os/files.h"
#include "providers/snapshot/formats.h"

namespace berth {

absl::StatusOr<facts::InterruptOriginals> load_interrupt_originals(const std::string& state_dir,
                                                                   const HostRoot& root) {
  constexpr int kFormat = 1;
  const std::string path = interrupt_originals_path(state_dir);
  ASSIGN_OR_RETURN(const std::string boot_id,
                   read_file(root.path("/proc/sys/kernel/random/boot_id")));
  facts::InterruptOriginals originals;
  if (exists(path)) {
    ASSIGN_OR_RETURN(const std::string text, read_file(path));
    RETURN_IF_ERROR(with_context(parse_message(text, originals), path + " is damaged; delete it"));
  }
  if (originals.boot_id() != trim(boot_id)) originals.Clear();
  if (originals.format() > kFormat)
    return absl::DataLossError(fmt::format("{}: is format {}, and this Berth reads up to {}", path,
                                           originals.format(), kFormat));
  originals.set_format(kFormat);
  originals.set_boot_id(printable(trim(boot_id)));
  return originals;
}

// It is synced only so that a crash of the machine cannot leave a damaged file.
absl::Status save_interrupt_originals(const std::string& state_dir,
                                      const facts::InterruptOriginals& originals) {
  const std::string path = interrupt_originals_path(state_dir);
  return originals.interrupts().empty() && !originals.has_irqbalance()
             ? remove_file(path)
             : write_file(path, print_message(originals), Durability::kSynced);
}

}  // namespace berth
