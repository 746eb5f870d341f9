#include "node/spares.h"

#include <sys/stat.h>

#include "base/defer.h"
#include "base/ids.h"
#include "base/log.h"
#include "node/leftovers.h"

namespace sandlot::node {
namespace {

constexpr size_t kMostSpares = 4;
// Leaves the CPU to the first command of the sandbox that has just started.
constexpr Duration kRefillDelay = 500ms;
// A spare holds its files open, which keeps the space of those that have been removed.
constexpr Duration kLookForRemoval = 1h;

ino_t inodeOf(const fs::path& file) {
  struct stat status{};
  checked(stat(file.c_str(), &status), "look at a snapshot's memory");
  return status.st_ino;
}

Task<std::unique_ptr<vmm::Machine>> restoreInto(std::unique_ptr<vmm::Spare> spare,
                                                vmm::MachineSpec spec, vmm::SavedFiles files) {
  co_return co_await spare->restore(std::move(spec), std::move(files));
}

}  // namespace

struct Spares::Slot {
  enum class Phase { Starting, Ready, InUse, Over };

  vmm::MachineSpec spec;
  fs::path memory;
  ino_t inode = 0;  // A blob that is found damaged is replaced under its name.
  std::unique_ptr<vmm::Spare> spare;
  Phase phase = Phase::Starting;
  Signal changed;

  void enter(Phase next) {
    phase = next;
    changed.notify();
  }
};

Task<> Spares::sweep() { return sweepLeftovers(folder_); }

Task<std::shared_ptr<Guest>> Spares::restore(vmm::MachineSpec spec, vmm::SavedFiles files) {
  std::shared_ptr<Guest> guest;
  const auto slot = find(spec, files.memory);
  if (slot && slot->phase == Slot::Phase::Ready) guest = co_await use(*slot, spec, files);
  if (slot && slot->phase == Slot::Phase::Over) slots_.remove(slot);
  if (!guest) guest = co_await Guest::restore(driver_, spec, files);
  refill(spec, files.memory);
  co_return guest;
}

Task<> Spares::settle() {
  const auto isReady = [](const auto& slot) { return slot->phase == Slot::Phase::Ready; };
  while (std::cmp_less(std::ranges::count_if(slots_, isReady), keeping_)) co_await changed_.wait();
}

Task<> Spares::close() {
  closed_ = true;
  for (const auto& slot : std::list(slots_)) drop(slot);
  while (keeping_ > 0) co_await changed_.wait();
}

std::shared_ptr<Spares::Slot> Spares::find(const vmm::MachineSpec& spec,
                                           const fs::path& memory) const {
  const auto found = std::ranges::find_if(slots_, [&](const auto& slot) {
    return slot->memory == memory && slot->spec.shape == spec.shape &&
           slot->spec.layers == spec.layers;
  });
  return found != slots_.end() ? *found : nullptr;
}

void Spares::refill(const vmm::MachineSpec& spec, const fs::path& memory) {
  // Only a blob's name stands for its content.
  const bool isBlob = memory == library_.blob(memory.filename());
  if (closed_ || !driver_.startsSpares() || !isBlob || find(spec, memory)) return;
  if (slots_.size() == kMostSpares) drop(std::shared_ptr(slots_.front()));
  const auto slot = slots_.emplace_back(std::make_shared<Slot>());
  const fs::path folder = folder_ / newId("spare_");
  slot->spec = {folder.filename(), folder, spec.shape, folder / "disk", spec.layers};
  slot->memory = memory;
  ++keeping_;
  spawn(keep(slot));
}

void Spares::drop(const std::shared_ptr<Slot>& slot) {
  if (slot->phase != Slot::Phase::InUse) slot->enter(Slot::Phase::Over);
  slots_.remove(slot);
}

// A spare's life, until it is used or ended.
Task<> Spares::keep(std::shared_ptr<Slot> slot) {
  const Defer done([this] {
    --keeping_;
    changed_.notify();
  });
  if (slot->phase != Slot::Phase::Over) co_await slot->changed.wait(after(kRefillDelay));
  if (slot->phase == Slot::Phase::Over) co_return;
  const auto failure = co_await attempt(start(*slot));
  if (failure) {
    log::debug("no VMM was started ahead: {}", failure->what());
    drop(slot);
  }
  if (slot->phase == Slot::Phase::Starting) slot->enter(Slot::Phase::Ready);
  changed_.notify();
  while (slot->phase != Slot::Phase::Over) {
    const bool isWoken = co_await slot->changed.wait(after(kLookForRemoval));
    if (!isWoken && !library_.has(slot->memory.filename())) drop(slot);
  }
  if (slot->spare) co_await attempt(slot->spare->destroy());
  co_await offload([&] { removeQuietly(slot->spec.folder); });
}

Task<> Spares::start(Slot& slot) {
  vmm::MachineSpec spec = slot.spec;
  const Fd console = co_await offload([&] {
    makePrivateFolder(spec.folder);
    slot.inode = inodeOf(slot.memory);
    createSparseFile(spec.disk, spec.shape.diskBytes());
    return Console(spec.folder).openForVmm();
  });
  spec.console = console.get();
  slot.spare = co_await driver_.startSpare(spec, slot.memory);
}

// Null if it failed, for a reason that a new VMM will either not meet or report.
Task<std::shared_ptr<Guest>> Spares::use(Slot& slot, vmm::MachineSpec spec, vmm::SavedFiles files) {
  slot.enter(Slot::Phase::InUse);
  const Defer over([&] { slot.enter(Slot::Phase::Over); });
  try {
    co_await offload([&] {
      if (inodeOf(slot.memory) != slot.inode) throw Error(Code::Conflict, "its memory is stale");
      fs::rename(Console::pipeIn(slot.spec.folder), Console::pipeIn(spec.folder));
    });
    const Guest::Start startMachine = [&](vmm::MachineSpec full) {
      return restoreInto(std::move(slot.spare), std::move(full), files);
    };
    co_return co_await Guest::start(spec, startMachine);
  } catch (const std::exception& error) {
    log::debug("{}: the VMM that was started ahead failed: {}", spec.id, error.what());
  }
  co_return nullptr;
}

}  // namespace sandlot::node
