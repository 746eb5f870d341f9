#include "vmm/qemu/guest_memory.h"

#include <fmt/format.h>
#include <sys/ioctl.h>
#include <sys/uio.h>

#include <array>
#include <cstring>
#include <future>

namespace sandlot::vmm::qemu {
namespace {

// Linux 6.7's PAGEMAP_SCAN, which is newer than Debian 12's headers.
struct ScanRequest {
  uint64_t size = sizeof(ScanRequest);
  uint64_t flags = 0;
  uint64_t start = 0;
  uint64_t end = 0;
  uint64_t walkEnd = 0;
  uint64_t regions = 0;
  uint64_t regionCount = 0;
  uint64_t maxPages = 0;
  uint64_t inverted = 0;
  uint64_t allOf = 0;
  uint64_t anyOf = 0;
  uint64_t returned = 0;
};
struct ScannedRegion {
  uint64_t start;
  uint64_t end;
  uint64_t categories;
};
constexpr unsigned long kScan = _IOWR('f', 16, ScanRequest);
constexpr uint64_t kIsFile = 1 << 2;
constexpr uint64_t kIsPresent = 1 << 3;
constexpr uint64_t kIsSwapped = 1 << 4;

// Bits of an entry in /proc/PID/pagemap.
constexpr uint64_t kPresent = 1ULL << 63;
constexpr uint64_t kSwapped = 1ULL << 62;
constexpr uint64_t kFileBacked = 1ULL << 61;
constexpr uint64_t kEntrySize = sizeof(uint64_t);

constexpr uint64_t kBufferSize = 64 * kPageSize;

Extents firstHalfOf(const Extents& pages) {
  uint64_t total = 0;
  for (const Extent& extent : pages) total += extent.length;
  uint64_t left = total / kPageSize / 2 * kPageSize;
  Extents half;
  for (const Extent& extent : pages) {
    if (left == 0) break;
    half.push_back({extent.offset, std::min(extent.length, left)});
    left -= half.back().length;
  }
  return half;
}

}  // namespace

GuestMemory::GuestMemory(pid_t pid, Extent mapping)
    : pid_(pid),
      mapping_(mapping),
      memory_(openFile(fmt::format("/proc/{}/mem", pid), O_RDWR)),
      pageMap_(openFile(fmt::format("/proc/{}/pagemap", pid))) {}

Extents GuestMemory::privatePages() const {
  auto scanned = scanPageTables();
  return scanned ? std::move(*scanned) : readPageMap();
}

Extents GuestMemory::copy(const Extents& pages, const Fd& blank, bool skipZeros) const {
  Extents saved;
  const PieceVisitor write = [&](uint64_t offset, std::string_view bytes) {
    blank.writeAt(offset, bytes);
    append(saved, {offset, bytes.size()});
  };
  read(pages, skipZeros ? skippingZeros(write) : write);
  return saved;
}

// This is most of a pause, during which the guest's own core is free to take half.
Extents GuestMemory::update(const Extents& pages, const Fd& earlierCopy, bool skipZeros) const {
  const Extents half = firstHalfOf(pages);
  auto first = std::async([&] { return updatePart(half, earlierCopy, skipZeros); });
  const Extents second = updatePart(subtract(pages, half), earlierCopy, skipZeros);
  return unite(first.get(), second);
}

Extents GuestMemory::updatePart(const Extents& pages, const Fd& earlierCopy, bool skipZeros) const {
  Extents filled;
  const PieceVisitor noteFilled = skippingZeros(
      [&](uint64_t offset, std::string_view bytes) { append(filled, {offset, bytes.size()}); });
  std::vector<char> earlier(kBufferSize);
  read(pages, [&](uint64_t offset, std::string_view bytes) {
    earlierCopy.readAt(offset, {earlier.data(), bytes.size()});
    Extents differing;
    for (size_t at = 0; at < bytes.size(); at += kPageSize) {
      if (memcmp(&bytes[at], &earlier[at], kPageSize) != 0) append(differing, {at, kPageSize});
    }
    for (const Extent& run : differing) {
      earlierCopy.writeAt(offset + run.offset, bytes.substr(run.offset, run.length));
    }
    if (skipZeros) noteFilled(offset, bytes);
  });
  return skipZeros ? filled : pages;
}

void GuestMemory::apply(const std::vector<Patch>& patches) const {
  for (const Patch& patch : patches) {
    if (!patch.extents.empty() && patch.extents.back().end() > mapping_.length) {
      throw Error(Code::Internal, "the saved memory is larger than the VM's");
    }
    readExtents(openFile(patch.file), patch.extents, [&](uint64_t offset, std::string_view bytes) {
      memory_.writeAt(mapping_.offset + offset, bytes);
    });
  }
}

// It passes over what was never touched, so that a large VM costs no more than a small one.
std::optional<Extents> GuestMemory::scanPageTables() const {
  std::array<ScannedRegion, 512> regions{};
  ScanRequest request{.start = mapping_.offset,
                      .end = mapping_.end(),
                      .regions = reinterpret_cast<uintptr_t>(regions.data()),
                      .regionCount = regions.size(),
                      .inverted = kIsFile,
                      .allOf = kIsFile,
                      .anyOf = kIsPresent | kIsSwapped};
  Extents pages;
  while (request.start < request.end) {
    const int count = ioctl(pageMap_.get(), kScan, &request);
    if (count < 0) return std::nullopt;
    for (const ScannedRegion& region : std::span(regions.data(), count)) {
      // Some kernels report a walk's end too early, and then its last regions again.
      const uint64_t start =
          std::max(region.start - mapping_.offset, pages.empty() ? 0 : pages.back().end());
      const uint64_t end = region.end - mapping_.offset;
      if (start < end) append(pages, {start, end - start});
    }
    request.start = request.walkEnd;
  }
  return pages;
}

Extents GuestMemory::readPageMap() const {
  const Extent entries{mapping_.offset / kPageSize * kEntrySize,
                       mapping_.length / kPageSize * kEntrySize};
  Extents pages;
  readExtents(pageMap_, {entries}, [&](uint64_t offset, std::string_view bytes) {
    for (size_t at = 0; at < bytes.size(); at += kEntrySize) {
      uint64_t entry = 0;
      memcpy(&entry, bytes.data() + at, kEntrySize);
      if ((entry & (kPresent | kSwapped)) != 0 && (entry & kFileBacked) == 0) {
        append(pages, {(offset + at - entries.offset) / kEntrySize * kPageSize, kPageSize});
      }
    }
  });
  return pages;
}

void GuestMemory::read(const Extents& pages, const PieceVisitor& visit) const {
  std::vector<char> buffer(kBufferSize);
  for (const Extent& extent : pages) {
    for (uint64_t offset = extent.offset; offset < extent.end(); offset += buffer.size()) {
      const size_t length = std::min(buffer.size(), extent.end() - offset);
      const uint64_t address = mapping_.offset + offset;
      const iovec here{buffer.data(), length};
      // NOLINTNEXTLINE(performance-no-int-to-ptr): the address is another process's.
      const iovec there{reinterpret_cast<void*>(address), length};
      // This copies once where the file copies twice, but a container may forbid it.
      if (process_vm_readv(pid_, &here, 1, &there, 1, 0) != static_cast<ssize_t>(length)) {
        memory_.readAt(address, {buffer.data(), length});
      }
      visit(offset, {buffer.data(), length});
    }
  }
}

}  // namespace sandlot::vmm::qemu
