#include "image/snapshot_disk.h"

#include <fmt/format.h>
#include <linux/fs.h>
#include <poll.h>
#include <sys/inotify.h>
#include <sys/ioctl.h>
#include <unistd.h>
#include <xxhash.h>

#include <array>
#include <cstring>

#include "image/host_disk.h"

namespace sandlot::image {
namespace {

constexpr uint64_t kPiece = 16 * kPageSize;
constexpr size_t kPiecesBetweenChecks = 128;

using OffsetAndHash = std::array<uint64_t, 2>;

uint64_t hashOf(std::string_view piece) { return XXH3_64bits(piece.data(), piece.size()); }

Extents roundedToPieces(const Extents& extents) {
  Extents rounded;
  for (const Extent& extent : extents) {
    const uint64_t reached = rounded.empty() ? 0 : rounded.back().end();
    const uint64_t start = std::max(reached, extent.offset / kPiece * kPiece);
    append(rounded, {start, (extent.end() + kPiece - 1) / kPiece * kPiece - start});
  }
  return rounded;
}

}  // namespace

SavedDisk linkDisk(const fs::path& disk, const fs::path& target) {
  Layers layers = Layers::stack(disk, roundedToPieces(dataExtents(openFile(disk))), {});
  layers.checksumTop();
  return {layers.linkedAs(target)};
}

DiskCapture::DiskCapture(const fs::path& disk, fs::path target, SavedDisk basis)
    : disk_(openFile(disk)),
      targetPath_(std::move(target)),
      target_(createSparseFile(targetPath_, disk_.size())),
      writes_(inotify_init1(IN_CLOEXEC | IN_NONBLOCK)) {
  if (basis.hashes.empty() || basis.layers.size() != disk_.size()) return;
  basis_ = std::move(basis.layers);
  for (size_t at = 0; at < basis.hashes.size(); at += sizeof(OffsetAndHash)) {
    OffsetAndHash entry{};
    memcpy(entry.data(), basis.hashes.data() + at, sizeof entry);
    hashes_[entry[0]] = entry[1];
  }
}

bool DiskCapture::isBehind() const {
  pollfd events{.fd = writes_.get(), .events = POLLIN};
  return !watching_ || poll(&events, 1, 0) != 0;
}

void DiskCapture::catchUp() {
  if (!isBehind()) return;
  watchForWrites();
  if (taken_.empty() && ioctl(target_.get(), FICLONE, disk_.get()) == 0) {
    reflinked_ = true;
  } else if (reflinked_) {
    throwSystemError("copy the sandbox's disk");
  } else {
    copyDifferences();
  }
}

SavedDisk DiskCapture::finish() {
  if (reflinked_) return {Layers::stack(targetPath_, roundedToPieces(dataExtents(target_)), {})};
  Extents changed;
  for (const uint64_t offset : taken_) append(changed, {offset, kPiece});
  SavedDisk saved{Layers::stack(targetPath_, changed, basis_)};
  for (const auto& [offset, hash] : hashes_) {
    const OffsetAndHash entry{offset, hash};
    saved.hashes.append(reinterpret_cast<const char*>(entry.data()), sizeof entry);
  }
  return saved;
}

// The kernel reports a write once it has ended, so one that is under way now is not missed. Where
// no watch is to be had, the copy always counts as behind.
void DiskCapture::watchForWrites() {
  const std::string path = fmt::format("/proc/self/fd/{}", disk_.get());
  watching_ = writes_ && inotify_add_watch(writes_.get(), path.c_str(), IN_MODIFY) >= 0;
  // Like events are merged, so one read takes all.
  std::array<char, kPageSize> events{};
  if (watching_ && isBehind()) writes_.read(events);
}

void DiskCapture::copyDifferences() {
  const Extents written = roundedToPieces(dataExtents(disk_));
  Extents known;
  for (const auto& [offset, hash] : hashes_) append(known, {offset, kPiece});
  readExtents(disk_, unite(written, subtract(known, written)),
              [&](uint64_t offset, std::string_view bytes) {
                for (size_t at = 0; at < bytes.size(); at += kPiece) {
                  take(offset + at, bytes.substr(at, kPiece));
                }
              });
}

void DiskCapture::take(uint64_t offset, std::string_view piece) {
  static const uint64_t ofZeros = hashOf(std::string(kPiece, '\0'));
  const uint64_t hash = hashOf(piece);
  const auto known = hashes_.find(offset);
  if (hash == (known != hashes_.end() ? known->second : ofZeros)) return;
  if (taken_.size() % kPiecesBetweenChecks == 0) requireRoom(target_, "copy the sandbox's disk");
  const PieceVisitor write = [&](uint64_t at, std::string_view run) { target_.writeAt(at, run); };
  const bool isBlank = taken_.insert(offset).second;
  (isBlank ? skippingZeros(write) : write)(offset, piece);
  if (hash == ofZeros) {
    hashes_.erase(offset);
  } else {
    hashes_[offset] = hash;
  }
}

}  // namespace sandlot::image
