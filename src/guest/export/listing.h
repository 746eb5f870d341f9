#pragma once

#include <map>

#include "guest/export/view.h"

namespace sandlot::guest::tree {

struct Listed {
  std::string source;  // Its path in the root, if that is not the path that it is sent under.
  bool deleted = false;
  bool replaces = false;
};

// What to send, by path.
using Listing = std::map<std::string, Listed>;

// Tells what has changed from one call to the next, by looking at the overlay's upper folder alone.
class UpperFolder {
 public:
  explicit UpperFolder(Fd folder) : upper_(std::move(folder)) {}

  Listing takeChanges(const View& root);

 private:
  struct Seen {
    uint64_t inode = 0;
    int64_t born = 0;
    int64_t changed = 0;
    bool folder = false;
    bool whiteout = false;
    std::map<std::string, Seen> children;  // By path.
  };

  Seen look(const std::string& path) const;
  bool hidesLower(const std::string& folder) const;
  void compare(const std::string& folder, Seen& seen, Listing& changes) const;

  View upper_;
  Seen top_;
};

Listing listEverything(const View& root);
// See link::ExportPathsRequest.
Listing listMatches(const View& root, const std::vector<std::string>& patterns);

}  // namespace sandlot::guest::tree
