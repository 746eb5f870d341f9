#include "vmm/qemu/changed_pages.h"

#include <fmt/format.h>

#include <cstring>

namespace sandlot::vmm::qemu {
namespace {

// Bits of an entry in /proc/PID/pagemap.
constexpr uint64_t kPresent = 1ULL << 63;
constexpr uint64_t kSwapped = 1ULL << 62;
constexpr uint64_t kFileBacked = 1ULL << 61;
constexpr uint64_t kEntrySize = sizeof(uint64_t);

}  // namespace

Extents privatePages(pid_t pid, Extent mapping) {
  const Extent entries{mapping.offset / kPageSize * kEntrySize,
                       mapping.length / kPageSize * kEntrySize};
  Extents pages;
  readExtents(openFile(fmt::format("/proc/{}/pagemap", pid)), {entries},
              [&](uint64_t offset, std::string_view bytes) {
                for (size_t at = 0; at < bytes.size(); at += kEntrySize) {
                  uint64_t entry = 0;
                  memcpy(&entry, bytes.data() + at, kEntrySize);
                  if ((entry & (kPresent | kSwapped)) != 0 && (entry & kFileBacked) == 0) {
                    append(pages, {(offset + at) / kEntrySize * kPageSize, kPageSize});
                  }
                }
              });
  return pages;
}

Extents copyPages(pid_t pid, uint64_t start, const Extents& pages, const Fd& target,
                  bool skipZeros) {
  Extents written;
  const PieceVisitor write = [&](uint64_t address, std::string_view bytes) {
    target.writeAt(address - start, bytes);
    append(written, {address - start, bytes.size()});
  };
  readExtents(openFile(fmt::format("/proc/{}/mem", pid)), pages,
              skipZeros ? skippingZeros(write) : write);
  return written;
}

}  // namespace sandlot::vmm::qemu
