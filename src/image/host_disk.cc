#include "image/host_disk.h"

#include <fmt/format.h>
#include <linux/fs.h>
#include <sys/ioctl.h>
#include <sys/statvfs.h>

#include <algorithm>

#include "vmm/shape.h"

namespace sandlot::image {
namespace {

constexpr uint64_t kRoomToLeave = 32 * vmm::kMib;
constexpr uint64_t kBytesBetweenChecks = 2 * vmm::kMib;

struct RoomClaims {
  uint64_t bytes = 0;
  Mutex turn;
  Signal released;
  uint64_t releases = 0;
};

// Never destroyed, since a claim may be held at the process's exit.
RoomClaims& roomClaims() {
  static auto* const claims = new RoomClaims();
  return *claims;
}

}  // namespace

void requireRoom(const Fd& file, std::string_view action) {
  struct statvfs space{};
  checked(fstatvfs(file.get(), &space), "measure the data folder");
  if (space.f_bavail * space.f_frsize < kRoomToLeave) throwSystemError(action, ENOSPC);
}

void copyLeavingRoom(const Fd& from, const Fd& to, const Extents& extents) {
  uint64_t unchecked = kBytesBetweenChecks;
  for (const Extent& extent : extents) {
    for (uint64_t offset = extent.offset; offset < extent.end(); offset += kBytesBetweenChecks) {
      if (unchecked >= kBytesBetweenChecks) {
        requireRoom(to, "copy a snapshot");
        unchecked = 0;
      }
      const Extent piece{offset, std::min(kBytesBetweenChecks, extent.end() - offset)};
      copyExtents(from, to, {piece});
      unchecked += piece.length;
    }
  }
}

Fd cloneLeavingRoom(const fs::path& from, const fs::path& to) {
  const Fd source = openFile(from);
  Fd target = createSparseFile(to, 0);
  if (ioctl(target.get(), FICLONE, source.get()) == 0) return target;
  target.resize(source.size());
  copyLeavingRoom(source, target, dataExtents(source));
  return target;
}

Task<std::shared_ptr<void>> claimRoom(fs::path folder, uint64_t bytes, std::string action) {
  RoomClaims& claims = roomClaims();
  const auto lock = co_await claims.turn.lock();
  while (true) {
    // Read before the disk is, or a write that ends meanwhile would be counted in neither.
    const uint64_t claimed = claims.bytes;
    const uint64_t releases = claims.releases;
    const uint64_t free = co_await offload([&] { return fs::space(folder).available; });
    if (free >= claimed + bytes + kRoomToLeave) break;
    if (claimed == 0) {
      throw Error(
          Code::CapacityUnavailable,
          fmt::format("cannot {}: that may take {} MiB, and the host has {} MiB of space "
                      "to spare; free some",
                      action, bytes / vmm::kMib, (free - std::min(free, kRoomToLeave)) / vmm::kMib),
          ENOSPC);
    }
    if (releases == claims.releases) co_await claims.released.wait();
  }
  claims.bytes += bytes;
  co_return std::shared_ptr<void>(&claims, [bytes](RoomClaims* held) {
    held->bytes -= bytes;
    ++held->releases;
    held->released.notify();
  });
}

void makeDurableFolder(const fs::path& path) {
  std::vector<fs::path> missing;
  for (fs::path each = fs::absolute(path); !fs::exists(each); each = each.parent_path()) {
    missing.push_back(each);
  }
  makePrivateFolder(path);
  for (const fs::path& made : missing) syncPath(made.parent_path());
}

}  // namespace sandlot::image
