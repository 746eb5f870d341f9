#pragma once

#include "guest/export/view.h"
#include "guest/users.h"
#include "link/export_protocol.h"

namespace sandlot::guest::tree {

// Puts the pieces of a tree into the root. Everything blocks.
class Unpacker {
 public:
  // Makes the folders that the destination needs.
  explicit Unpacker(const link::ImportRequest& request);

  void take(const link::TreePiece& piece);

 private:
  std::string placeOf(const std::string& name) const;
  bool isFolder(const std::string& path) const;
  void makeFolders(const std::string& path) const;
  void begin();
  void create();
  void finish();

  View root_ = View::ofRoot();
  std::string destination_;
  std::optional<User> owner_;
  bool renames_ = false;
  bool keepsFolders_;
  link::TreeEntry entry_;  // The latest, with its path in the root.
  Fd file_;
  uint64_t left_ = 0;
};

}  // namespace sandlot::guest::tree
