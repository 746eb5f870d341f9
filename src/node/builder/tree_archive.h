#pragma once

#include <memory>
#include <vector>

#include "base/files.h"
#include "link/export_protocol.h"

struct archive;
struct archive_entry;

namespace sandlot::node::build {

// Writes the pieces that a guest sends as a tar with OCI's marks of deletion, compressed by zstd.
// The pieces may be hostile. Everything blocks.
class TreeArchive {
 public:
  // `limit` is on the sizes of all files together, beginning at `used`.
  TreeArchive(const fs::path& path, uint64_t limit, uint64_t used = 0);

  void add(const std::vector<std::string>& pieces);
  void finish();
  uint64_t used() const { return bytes_; }
  bool empty() const { return entries_ == 0; }

 private:
  void addEntry(const link::TreeEntry& entry);
  void addHeader(const link::TreeEntry& entry);
  void check(long result) const;

  Fd file_;
  std::unique_ptr<archive, int (*)(archive*)> archive_;
  uint64_t limit_;
  uint64_t bytes_;
  uint64_t entries_ = 0;
  uint64_t left_ = 0;  // Of the latest file.
};

// Empty for a socket. The path and the link are as the tar has them.
std::optional<link::TreeEntry> treeEntryOf(archive_entry* header);

}  // namespace sandlot::node::build
