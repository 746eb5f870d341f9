#include "base/sparse.h"

#include <linux/fs.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>

#include "base/error.h"

namespace sandlot {
namespace {

bool allZeros(std::string_view page) {
  static constexpr char kZeros[kPageSize] = {};
  return memcmp(page.data(), kZeros, page.size()) == 0;
}

// Returns what is left when the kernel cannot do it, as between two file systems.
Extent copyInKernel(const Fd& from, const Fd& to, Extent extent) {
  while (extent.length > 0) {
    auto source = static_cast<off_t>(extent.offset);
    off_t target = source;
    const ssize_t count = copy_file_range(from.get(), &source, to.get(), &target, extent.length, 0);
    if (count <= 0) break;
    extent = {extent.offset + count, extent.length - count};
  }
  return extent;
}

}  // namespace

void append(Extents& extents, Extent extent) {
  if (!extents.empty() && extents.back().end() == extent.offset) {
    extents.back().length += extent.length;
  } else if (extent.length > 0) {
    extents.push_back(extent);
  }
}

Extents subtract(const Extents& from, const Extents& taken) {
  Extents rest;
  auto cut = taken.begin();
  for (const Extent& extent : from) {
    uint64_t position = extent.offset;
    for (; cut != taken.end() && cut->offset < extent.end(); ++cut) {
      if (cut->offset > position) append(rest, {position, cut->offset - position});
      position = std::max(position, cut->end());
      if (cut->end() > extent.end()) break;
    }
    if (position < extent.end()) append(rest, {position, extent.end() - position});
  }
  return rest;
}

Extents unite(const Extents& left, const Extents& right) {
  Extents sorted;
  std::ranges::merge(left, right, std::back_inserter(sorted), {}, &Extent::offset, &Extent::offset);
  Extents joined;
  for (const Extent& extent : sorted) append(joined, extent);
  return joined;
}

Extents dataExtents(const Fd& file) {
  Extents extents;
  for (off_t position = 0;;) {
    const off_t start = lseek(file.get(), position, SEEK_DATA);
    if (start < 0 && errno == ENXIO) return extents;
    position = checked(lseek(file.get(), checked(start, "seek"), SEEK_HOLE), "seek");
    append(extents, {static_cast<uint64_t>(start), static_cast<uint64_t>(position - start)});
  }
}

void readExtents(const Fd& file, const Extents& extents, const PieceVisitor& visit) {
  std::vector<char> buffer(64 * kPageSize);
  for (const Extent& extent : extents) {
    for (uint64_t offset = extent.offset; offset < extent.end(); offset += buffer.size()) {
      const size_t length = std::min(buffer.size(), extent.end() - offset);
      file.readAt(offset, {buffer.data(), length});
      visit(offset, {buffer.data(), length});
    }
  }
}

PieceVisitor skippingZeros(PieceVisitor visit) {
  return [visit = std::move(visit)](uint64_t offset, std::string_view bytes) {
    Extents runs;
    for (size_t at = 0; at < bytes.size(); at += kPageSize) {
      const std::string_view page = bytes.substr(at, kPageSize);
      if (!allZeros(page)) append(runs, {at, page.size()});
    }
    for (const Extent& run : runs) visit(offset + run.offset, bytes.substr(run.offset, run.length));
  };
}

void copyExtents(const Fd& from, const Fd& to, const Extents& extents) {
  Extents rest;
  for (const Extent& extent : extents) append(rest, copyInKernel(from, to, extent));
  if (rest.empty()) return;
  readExtents(from, rest,
              [&](uint64_t offset, std::string_view bytes) { to.writeAt(offset, bytes); });
}

Fd cloneFile(const fs::path& from, const fs::path& to) {
  const Fd source = openFile(from);
  Fd target = createSparseFile(to, 0);
  if (ioctl(target.get(), FICLONE, source.get()) == 0) return target;
  target.resize(source.size());
  copyExtents(source, target, dataExtents(source));
  return target;
}

Fd createSparseFile(const fs::path& path, uint64_t size) {
  // A VM may still map a file of that name, so it is replaced and never truncated.
  unlink(path.c_str());
  Fd file = openFile(path, O_RDWR | O_CREAT | O_EXCL);
  // After a truncation to nothing, even of an empty file, ext4 writes all of it out at its close.
  if (size > 0) file.resize(size);
  return file;
}

uint64_t allocatedBytes(const fs::path& path) {
  struct stat status{};
  checked(stat(path.c_str(), &status), "read a file's size");
  return status.st_blocks * 512;
}

}  // namespace sandlot
