#include "vmm/firecracker/uid_claim.h"

#include <fmt/format.h>
#include <unistd.h>

#include <array>
#include <random>

#include "base/text.h"

namespace sandlot::vmm::firecracker {
namespace {

// A sparse file with an entry for each uid: a pid, a space and that process's start, then zeros.
constexpr std::string_view kRegisterName = "vmm-uids.v1";
constexpr off_t kEntryBytes = 128;

off_t entryOf(uid_t uid) { return static_cast<off_t>(uid) * kEntryBytes; }

}  // namespace

UidClaim::UidClaim(const UidRange& range, const fs::path& folder) {
  makePrivateFolder(folder);
  register_ = openFile(folder / kRegisterName, O_RDWR | O_CREAT);
  // From a random place, the first try nearly always succeeds.
  const uint64_t start = std::random_device()();
  for (int64_t step = 0; step < range.count; ++step) {
    uid_ = static_cast<uid_t>(range.first + (start + step) % range.count);
    if (!lockEntry(F_WRLCK)) continue;
    if (!isInUse()) return;
    lockEntry(F_UNLCK);
  }
  throw Error(
      Code::CapacityUnavailable,
      fmt::format("all {} uids for jails are in use; raise vmm.jail_uid_count", range.count));
}

void UidClaim::passTo(const ProcessIdentity& process) const {
  std::string entry = fmt::format("{} {}", process.pid, process.start);
  entry.resize(kEntryBytes);
  register_.writeAt(entryOf(uid_), entry);
  // A child that has yet to close its copy of the descriptor would keep the lock.
  lockEntry(F_UNLCK);
}

bool UidClaim::lockEntry(short kind) const {
  const struct flock entry{
      .l_type = kind, .l_whence = SEEK_SET, .l_start = entryOf(uid_), .l_len = kEntryBytes};
  if (fcntl(register_.get(), F_OFD_SETLK, &entry) == 0) return true;
  if (errno != EAGAIN && errno != EACCES) throwSystemError("lock the register of uids");
  return false;
}

bool UidClaim::isInUse() const {
  std::array<char, kEntryBytes + 1> entry{};
  checked(pread(register_.get(), entry.data(), kEntryBytes, entryOf(uid_)),
          "read the register of uids");
  const auto fields = split(entry.data(), ' ');
  if (fields.size() != 2) return false;
  const auto pid = parseNumber<pid_t>(fields[0]);
  return pid && Process::find({*pid, std::string(fields[1])}) != nullptr;
}

}  // namespace sandlot::vmm::firecracker
