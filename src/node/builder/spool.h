#pragma once

#include <map>
#include <stop_token>

#include "base/files.h"
#include "link/export_protocol.h"

namespace sandlot::node::build {

struct SourceFile {
  link::TreeEntry entry;  // Never a hard link: each name of a file is a copy of this.
  uint64_t offset = 0;    // Of its content, in the spool.
  std::string digest;
  bool linked = false;
};

// By path, without "." or a leading slash. Each parent is there, and is a folder.
using FileSet = std::map<std::string, SourceFile>;

// Holds the content of all that one build may copy, in a single file. Nothing is unpacked under a
// name that an archive chose. Everything blocks.
class Spool {
 public:
  Spool(const fs::path& folder, uint64_t limit, std::stop_token stop);

  // A damaged tar, or one whose paths lead out of it, is Code::InvalidRequest.
  FileSet addArchive(const fs::path& tar);
  // What the file holds, if it is a tar.
  std::optional<FileSet> addUnpacked(const SourceFile& file);
  SourceFile addText(std::string_view content);
  SourceFile addFile(const fs::path& path);

  // At most link::kPieceSize bytes.
  std::string read(const SourceFile& file, uint64_t offset) const;
  const std::stop_token& stop() const { return stop_; }

 private:
  template <typename Produce>
  SourceFile add(link::TreeEntry entry, Produce produce);
  void charge(uint64_t entries, uint64_t metadataBytes);
  void place(FileSet& files, const std::string& path, SourceFile file);

  fs::path folder_;
  Fd content_;
  uint64_t size_ = 0;
  uint64_t limit_;
  uint64_t entries_ = 0;
  uint64_t metadataBytes_ = 0;
  std::stop_token stop_;
};

}  // namespace sandlot::node::build
