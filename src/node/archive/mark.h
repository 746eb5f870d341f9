#pragma once

#include "base/enum_names.h"
#include "node/sandbox_folder.h"

namespace sandlot::node {

// Says that a sandbox's files are exactly an archive's. It goes before any of them changes.
struct ArchiveMark {
  enum class Files {
    Kept,
    Cached,  // They may be evicted.
    // They are gone, or in part. The mark stays, since no record may name the archive yet.
    Absent
  };

  std::string archive;
  Files files = Files::Kept;
  bool hasMemory = false;

  // Both block.
  static std::optional<ArchiveMark> read(const SandboxFolder& folder);
  void write(const SandboxFolder& folder) const;
};

}  // namespace sandlot::node
