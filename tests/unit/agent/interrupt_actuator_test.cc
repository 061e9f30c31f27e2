// Steering, against a kernel that refuses writes and an irqbalance that keeps what it is told.

#include "agent/actuate/interrupt_actuator.h"

#include <fmt/format.h>
#include <sys/socket.h>
#include <unistd.h>

#include <filesystem>
#include <mutex>

#include "agent/actuate/interrupt_originals.h"
#include "base/os/unix_socket.h"
#include "base/os/waiter.h"
#include "tests/support/fixtures.h"
#include "tests/support/scripted_kernel.h"

namespace berth::test {
namespace {

class ScriptedIrqbalance {
 public:
  ScriptedIrqbalance(const std::string& root, int pid, std::string setup)
      : setup_(std::move(setup)) {
    must(make_directories(root + "/run/irqbalance"));
    listener_ = must(listen_on(fmt::format("{}/run/irqbalance/irqbalance{}.sock", root, pid)));
    thread_ = std::jthread([this](const std::stop_token& stop) {
      for (const Waiter waiter; !stop.stop_requested();
           waiter.wait_until(stop, TimePoint::max(), {listener_.get()}))
        serve();
    });
  }
  // Those since the last call.
  Words commands() {
    const std::lock_guard lock(mutex_);
    return std::exchange(commands_, {});
  }

 private:
  void serve() {
    const Descriptor peer(::accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC));
    if (!peer.valid()) return;
    std::string command(500, '\0');
    command.resize(std::max<ssize_t>(0, ::read(peer.get(), command.data(), command.size())));
    const std::lock_guard lock(mutex_);
    if (command == "setup")
      ::send(peer.get(), setup_.data(), setup_.size(), MSG_NOSIGNAL);
    else
      commands_.push_back(command);
  }

  std::string setup_;
  Descriptor listener_;
  std::mutex mutex_;
  Words commands_;
  std::jthread thread_;
};

// Two NUMA nodes of four CPUs, of which 2-3 are exclusive.
struct SteeredInterrupts {
  SteeredInterrupts() { restart(); }
  void restart() {
    actuator.emplace(HostRoot(root.path()), root.path() + "/proc/irq", state_dir,
                     [this](const std::string& path, const CpuSet& mask) {
                       ++writes;
                       const int error = refusal(mask);
                       return error != 0 ? error : write_interrupt_mask(path, mask);
                     });
  }
  // Returns the findings' messages.
  std::string steer() {
    Outcomes outcomes;
    actuator->diff(desired, false, now += 10s, outcomes);
    actuator->apply(now);
    std::string text;
    for (const Finding& finding : actuator->findings()) text += finding.message;
    return text;
  }
  void give_back() {
    Outcomes outcomes;
    actuator->undo({}, now += 10s, outcomes);
  }

  TemporaryDirectory root;
  std::string state_dir = root.path() + "/state";
  ScriptedKernel kernel{root.path(), CpuSet::range(0, 7)};
  Desired desired{
      .interrupts = {.quiet = {2, 3},
                     .destinations = {0, 1, 4, 5, 6, 7},
                     .numa_nodes = {{0, CpuSet::range(0, 3)}, {1, CpuSet::range(4, 7)}}}};
  std::function<int(const CpuSet&)> refusal = [](const CpuSet&) { return 0; };
  int writes = 0;
  TimePoint now;
  std::optional<InterruptActuator> actuator;
};

TEST_CASE_FIXTURE(SteeredInterrupts,
                  "an interrupt keeps its NUMA node, and what others took out of its mask") {
  kernel.add({.number = 1, .name = "anywhere", .mask = CpuSet::range(0, 7)});
  kernel.add({.number = 2, .name = "local", .mask = CpuSet::range(0, 7), .numa_node = 0});
  kernel.add({.number = 3, .name = "aimed", .mask = {2}, .numa_node = 0});
  kernel.add({.number = 4, .name = "tuned", .mask = {1, 2}});
  kernel.add({.number = 5, .name = "elsewhere", .mask = {6}, .numa_node = 0});
  const auto masks = [&] {
    std::string text;
    for (int number = 1; number <= 5; ++number) text += kernel.mask_of(number) + ' ';
    return text;
  };
  CHECK(steer() == "");
  CHECK(masks() == "0-1,4-7 0-1 0-1 1 6 ");
  steer();
  CHECK(writes == 4);
  kernel.add({.number = 6, .name = "later", .mask = {3}, .numa_node = 1});
  steer();
  CHECK(kernel.mask_of(6) == "4-7");
  restart();
  steer();
  give_back();
  CHECK(masks() == "0-7 0-7 2 1-2 6 ");
  CHECK(kernel.mask_of(6) == "3");
  CHECK_FALSE(exists(interrupt_originals_path(state_dir)));
}

TEST_CASE_FIXTURE(SteeredInterrupts, "no interrupt is pushed onto CPUs that others keep quiet") {
  desired.interrupts.destinations = {4, 5, 6, 7};
  kernel.add({.number = 1, .name = "local", .mask = CpuSet::range(0, 7), .numa_node = 0});
  steer();
  CHECK(kernel.mask_of(1) == "4-7");
}

TEST_CASE_FIXTURE(SteeredInterrupts, "the interrupts of a pod's own device can go to its CPUs") {
  kernel.add({.number = 1, .name = "vf", .mask = {0}});
  must(write_file(root.path() + "/sys/bus/pci/devices/0000:01:00.1/msi_irqs/1", "msix"));
  desired.interrupts.own_cpus["0000:01:00.1"] = {2, 3};
  steer();
  CHECK(kernel.mask_of(1) == "2-3");
  give_back();
  CHECK(kernel.mask_of(1) == "0");
}

TEST_CASE_FIXTURE(SteeredInterrupts,
                  "an interrupt that cannot move is reported, and not tried again") {
  ScriptedInterrupt interrupt{.number = 1, .name = "queue", .mask = {2}, .numa_node = 0};
  std::string why = "the kernel manages their CPUs";
  int tries = 0;
  SUBCASE("it is managed") { interrupt.is_managed = true; }
  SUBCASE("an old kernel says so only when it is written") {
    refusal = [](const CpuSet&) { return EIO; };
    tries = 1;
  }
  SUBCASE("no CPU has a vector, on its NUMA node or the other") {
    refusal = [](const CpuSet&) { return ENOSPC; };
    why = "the other CPUs have no vectors left";
    tries = 2;
  }
  kernel.add(interrupt);
  for (int pass = 0; pass < 3; ++pass)
    CHECK(steer() == "Berth cannot move IRQ 1 queue: " + why + '.');
  CHECK(writes == tries);
  CHECK_FALSE(exists(interrupt_originals_path(state_dir)));
}

TEST_CASE_FIXTURE(SteeredInterrupts, "steering does not fight another writer for ever") {
  for (int pass = 0; pass < 10; ++pass) {
    kernel.add({.number = 1, .name = "eth0", .mask = {2}});
    steer();
  }
  CHECK(has(steer(), "something else keeps writing their masks"));
  CHECK(writes == 5);
}

TEST_CASE_FIXTURE(SteeredInterrupts, "a mask is not given back once it is no longer Berth's") {
  kernel.add({.number = 1, .name = "eth0", .mask = {1, 2}});
  steer();
  std::string stays = "1";
  SUBCASE("after a reboot") {
    must(write_file(root.path() + "/proc/sys/kernel/random/boot_id", "second"));
  }
  SUBCASE("its number has gone to another device") {
    kernel.add({.number = 1, .name = "nvme0", .mask = {1}});
  }
  SUBCASE("an admin has written it") { must(write_file(kernel.mask_path(1), stays = "7")); }
  restart();
  give_back();
  CHECK(kernel.mask_of(1) == stays);
}

TEST_CASE_FIXTURE(SteeredInterrupts, "no mask is changed unless its original is on record") {
  kernel.add({.number = 1, .name = "eth0", .mask = {1, 2}});
  SUBCASE("the record cannot be written") { must(write_file(state_dir, "a file")); }
  SUBCASE("it is damaged") { must(write_file(interrupt_originals_path(state_dir), "{")); }
  SUBCASE("it is of a later version") {
    must(write_file(interrupt_originals_path(state_dir),
                    R"({"format": 2, "boot_id": "first-boot"})"));
  }
  CHECK(has(steer(), state_dir));
  CHECK(writes == 0);
}

TEST_CASE_FIXTURE(
    SteeredInterrupts,
    "irqbalance is told once, keeps its own bans, and is told again after a restart") {
  kernel.add({.number = 1, .name = "eth0", .mask = {2}, .numa_node = 1});
  std::optional<ScriptedIrqbalance> irqbalance(std::in_place, root.path(), 10,
                                               "SLEEP 10 BANNED 00000080");
  CHECK(steer() == "");
  steer();
  CHECK(irqbalance->commands() == Words{"settings cpus 2-3,7"});
  CHECK(kernel.mask_of(1) == "4-6");
  irqbalance.emplace(root.path(), 11, "SLEEP 10 IRQ 36 LOAD 0 DIFF 0 CLASS 0 BANNED 00000080");
  steer();
  CHECK(irqbalance->commands() == Words{"settings cpus 2-3,7"});
  // In a container, it has the same PID each time.
  const std::string socket = root.path() + "/run/irqbalance/irqbalance11.sock";
  std::filesystem::rename(socket, root.path() + "/old.sock");
  irqbalance.emplace(root.path(), 11, "SLEEP 10 IRQ 36 LOAD 0 DIFF 0 CLASS 0 BANNED 00000040");
  steer();
  CHECK(irqbalance->commands() == Words{"settings cpus 2-3,6"});
  restart();
  give_back();
  CHECK(irqbalance->commands() == Words{"settings cpus NULL", "settings ban irqs 36"});
  CHECK_FALSE(exists(interrupt_originals_path(state_dir)));
}

}  // namespace
}  // namespace berth::test
