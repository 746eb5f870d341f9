#pragma once

#include "link/protocol.h"

// Trees of files, on their way out of a build's VM or into it. These requests do not carry on
// across epochs.
namespace sandlot::link {

enum class TreeKind { File, Folder, Symlink, HardLink, Fifo, CharDevice, BlockDevice, Deleted };
SANDLOT_MESSAGE_ENUM(TreeKind, Deleted)

// A folder comes before what it holds.
struct TreeEntry {
  std::string path;  // Relative.
  TreeKind kind = TreeKind::File;
  uint32_t mode = 0;
  uint32_t uid = 0;
  uint32_t gid = 0;
  Time modified;
  uint64_t size = 0;  // Of a file.
  std::string link;   // A symlink's text, or the path of an earlier entry.
  uint64_t device = 0;
  std::map<std::string, std::string> attributes;
  bool replaces = false;  // Nothing is left of what an earlier folder at this path held.
};
SANDLOT_MESSAGE(TreeEntry, m.path, m.kind, m.mode, m.uid, m.gid, m.modified, m.size, m.link,
                m.device, m.attributes, m.replaces)

// An entry, or more of the latest file's bytes.
struct TreePiece {
  std::optional<TreeEntry> entry;
  std::string_view bytes;
};
SANDLOT_MESSAGE(TreePiece, m.entry, m.bytes)

// What to send of the root, once users' processes have been killed.
enum class ExportScope {
  Nothing,
  Changes,  // Since the last request, of any scope.
  Everything,
};
SANDLOT_MESSAGE_ENUM(ExportScope, Everything)

struct ExportChangesRequest {
  ExportScope scope = ExportScope::Nothing;
};
SANDLOT_MESSAGE(ExportChangesRequest, m.scope)

// Each match comes in a folder of its own, named by a rising number of fixed width. Links are
// followed to it, but not within it. A pattern without wildcards must match.
struct ExportPathsRequest {
  std::vector<std::string> patterns;
};
SANDLOT_MESSAGE(ExportPathsRequest, m.patterns)

// Pieces follow, and then there is one empty result.
struct ImportRequest {
  std::string destination;  // If relative, from the home of `user`.
  std::string user;
  std::optional<std::string> owner;  // Absent: as in each entry, and root for missing parents.
  // The one entry takes the destination's name, unless that is a folder.
  bool single = false;
  bool keepsFolders = false;  // Folders that exist keep their owner and mode.
};
SANDLOT_MESSAGE(ImportRequest, m.destination, m.user, m.owner, m.single, m.keepsFolders)

inline bool hasWildcards(std::string_view pattern) {
  return pattern.find_first_of("*?[") != std::string_view::npos;
}

}  // namespace sandlot::link
