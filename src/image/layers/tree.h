#pragma once

#include <sys/stat.h>

#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "image/layers/limits.h"

namespace sandlot::image {

// Which entry of which tar.
struct TarPlace {
  size_t layer = 0;
  size_t entry = 0;

  auto operator<=>(const TarPlace&) const = default;
};

// All of a file but its names and its content.
struct Inode {
  mode_t mode = S_IFDIR | 0755;
  uint32_t uid = 0;
  uint32_t gid = 0;
  int64_t modified = 0;
  uint64_t size = 0;
  dev_t device = 0;
  std::string link;
  std::map<std::string, std::string> attributes;
  TarPlace origin;
};

struct TreeNode {
  std::shared_ptr<const Inode> inode;  // Hard links share it. Null: this name was deleted.
  std::map<std::string, std::unique_ptr<TreeNode>, std::less<>> children;
  size_t layer = 0;             // The last that named it, or something in it.
  size_t clearedBy = SIZE_MAX;  // The last layer that hid what lower ones have in it.
  bool opaque = false;  // A folder that takes nothing from whatever lies below all the layers.

  bool isFolder() const { return inode && S_ISDIR(inode->mode); }
};

// The names that are left once layers have been laid on each other. A name that leaves the root,
// or one too many, throws Code::InvalidRequest.
class LayerTree {
 public:
  explicit LayerTree(const LayerLimits& limits);

  // What is added from now on belongs to this layer.
  void beginLayer(size_t layer) { layer_ = layer; }
  // Also takes OCI's marks of deletion.
  void add(std::string_view path, Inode inode);
  void addHardLink(std::string_view path, std::string_view target);

  const TreeNode& root() const { return root_; }

 private:
  using Parts = std::vector<std::string_view>;
  // Folders, each inside the one before, and the length of the path of each.
  using Trail = std::vector<std::pair<TreeNode*, size_t>>;

  TreeNode& parentOf(const Parts& parts, std::string_view path);
  void descend(Trail& trail, std::string_view name, std::string_view path, unsigned& links);
  TreeNode& childOf(TreeNode& folder, std::string_view name);
  void place(TreeNode& node, std::shared_ptr<const Inode> inode) const;
  void remove(TreeNode& folder, std::string_view name);
  void hideLower(TreeNode& folder) const;
  void charge(uint64_t entries, uint64_t bytes);

  LayerLimits limits_;
  std::shared_ptr<const Inode> unlistedFolder_ = std::make_shared<Inode>();
  TreeNode root_;
  size_t layer_ = 0;
  uint64_t entries_ = 0;
  uint64_t bytes_ = 0;
};

}  // namespace sandlot::image
