#pragma once

#include <functional>
#include <vector>

#include "base/files.h"

// Files that are mostly holes: guests' memory and disks. Everything here blocks.
namespace sandlot {

inline constexpr uint64_t kPageSize = 4096;

struct Extent {
  uint64_t offset = 0;
  uint64_t length = 0;

  uint64_t end() const { return offset + length; }
  bool operator==(const Extent&) const = default;
};

// In rising order, none overlapping.
using Extents = std::vector<Extent>;

// Adds one that lies beyond all the others, joining it to the last if they touch.
void append(Extents& extents, Extent extent);
Extents subtract(const Extents& from, const Extents& taken);
// The two must not overlap.
Extents unite(const Extents& left, const Extents& right);

// What the file system says is not a hole.
Extents dataExtents(const Fd& file);

using PieceVisitor = std::function<void(uint64_t offset, std::string_view bytes)>;
// Reads the extents in order, a piece at a time.
void readExtents(const Fd& file, const Extents& extents, const PieceVisitor& visit);
// Passes on only the runs of pages that hold something other than zeros.
PieceVisitor skippingZeros(PieceVisitor visit);

// Each extent keeps its offset.
void copyExtents(const Fd& from, const Fd& to, const Extents& extents);
// A reflink where the file system has them, and otherwise a copy that keeps the holes. Returns the
// new file, open for writing.
Fd cloneFile(const fs::path& from, const fs::path& to);
Fd createSparseFile(const fs::path& path, uint64_t size);

// The space that it takes on disk.
uint64_t allocatedBytes(const fs::path& path);

}  // namespace sandlot
