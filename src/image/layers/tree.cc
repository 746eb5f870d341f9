#include "image/layers/tree.h"

#include <fmt/format.h>

#include <climits>

#include "base/error.h"
#include "base/text.h"

namespace sandlot::image {
namespace {

constexpr std::string_view kDeleted = ".wh.";
constexpr std::string_view kOpaque = ".wh..wh..opq";
constexpr unsigned kMaxLinks = 40;
// tar2sqfs takes time by the square of a folder's size.
constexpr size_t kMaxFolderEntries = 200'000;
// Paths, links' targets and attributes are all held in memory.
constexpr uint64_t kMaxMetadataBytes = 512 << 20;

[[noreturn]] void refuse(std::string_view path, std::string_view reason) {
  throw Error(Code::InvalidRequest, fmt::format("the entry {} {}", quote(path), reason));
}

// A leading slash means the image's root, as it does to every container runtime.
std::vector<std::string_view> partsOf(std::string_view name, std::string_view path) {
  if (name.size() >= PATH_MAX) refuse(path, "has a path of more than 4095 bytes");
  auto parts = split(name, '/');
  std::erase_if(parts, [](std::string_view part) { return part.empty() || part == "."; });
  for (const std::string_view part : parts) {
    if (part == "..") refuse(path, "leads out of the image, by '..'");
    if (part.size() > NAME_MAX) refuse(path, "has a name of more than 255 bytes");
  }
  return parts;
}

}  // namespace

LayerTree::LayerTree(const LayerLimits& limits) : limits_(limits) { root_.inode = unlistedFolder_; }

void LayerTree::add(std::string_view path, Inode inode) {
  uint64_t bytes = path.size() + inode.link.size();
  for (const auto& [name, value] : inode.attributes) bytes += name.size() + value.size() + 128;
  charge(1, bytes);

  const Parts parts = partsOf(path, path);
  if (parts.empty()) {
    if (!S_ISDIR(inode.mode)) refuse(path, "names the root, and is not a folder");
    root_.inode = std::make_shared<Inode>(std::move(inode));
    return;
  }
  TreeNode& folder = parentOf(parts, path);
  const std::string_view name = parts.back();
  if (name == kOpaque) {
    hideLower(folder);
  } else if (name.starts_with(kDeleted)) {
    const std::string_view victim = name.substr(kDeleted.size());
    if (victim.empty() || victim == "." || victim == "..") refuse(path, "deletes no file");
    remove(folder, victim);
  } else if (S_ISCHR(inode.mode) && inode.device == 0) {
    remove(folder, name);  // To overlayfs, such a device is a deletion.
  } else {
    place(childOf(folder, name), std::make_shared<Inode>(std::move(inode)));
  }
}

void LayerTree::addHardLink(std::string_view path, std::string_view target) {
  const Parts parts = partsOf(path, path);
  // Some tools write all marks of deletion as links to one empty file.
  if (!parts.empty() && parts.back().starts_with(kDeleted)) return add(path, Inode());
  charge(1, path.size());
  const Parts targetParts = partsOf(target, path);
  if (parts.empty() || targetParts.empty()) refuse(path, "is a hard link to or from the root");
  const auto& candidates = parentOf(targetParts, path).children;
  const auto found = candidates.find(targetParts.back());
  if (found == candidates.end() || !found->second->inode || found->second->isFolder()) {
    refuse(path, fmt::format("is a hard link to {}, which is no file of the image", quote(target)));
  }
  auto inode = found->second->inode;
  place(childOf(parentOf(parts, path), parts.back()), std::move(inode));
}

TreeNode& LayerTree::parentOf(const Parts& parts, std::string_view path) {
  Trail trail = {{&root_, 0}};
  unsigned links = 0;
  for (size_t index = 0; index + 1 < parts.size(); ++index) {
    descend(trail, parts[index], path, links);
  }
  return *trail.back().first;
}

// Follows symlinks as the guest would, and makes the folders that are missing.
void LayerTree::descend(Trail& trail, std::string_view name, std::string_view path,
                        unsigned& links) {
  if (name.empty() || name == ".") return;
  if (name == "..") {
    if (trail.size() == 1) refuse(path, "leads out of the image, through a symlink");
    return trail.pop_back();
  }
  const size_t length = trail.back().second + name.size() + 1;
  if (length >= PATH_MAX || name.size() > NAME_MAX) refuse(path, "has too long a path");
  TreeNode& node = childOf(*trail.back().first, name);
  if (!node.inode) {
    charge(1, length);
    place(node, unlistedFolder_);
  }
  if (node.isFolder()) {
    node.layer = layer_;
    trail.emplace_back(&node, length);
    return;
  }
  if (!S_ISLNK(node.inode->mode)) refuse(path, "lies inside something that is not a folder");
  if (++links > kMaxLinks) refuse(path, "lies behind a loop of symlinks");
  const std::string_view target = node.inode->link;
  if (target.starts_with('/')) {
    // No builder writes this, and it is how archives reach out of the folder they are unpacked in.
    if (node.layer == layer_) refuse(path, "leads out of the image, through a symlink");
    trail.resize(1);
  }
  for (const std::string_view part : split(target, '/')) descend(trail, part, path, links);
}

// A new child has no inode yet, and is not opaque; one that was deleted is.
TreeNode& LayerTree::childOf(TreeNode& folder, std::string_view name) {
  const auto found = folder.children.find(name);
  if (found != folder.children.end()) return *found->second;
  if (folder.children.size() >= kMaxFolderEntries) {
    refuse(name, fmt::format("is one too many: a folder may hold {}", kMaxFolderEntries));
  }
  return *folder.children.emplace(name, std::make_unique<TreeNode>()).first->second;
}

void LayerTree::place(TreeNode& node, std::shared_ptr<const Inode> inode) const {
  node.inode = std::move(inode);
  node.layer = layer_;
  if (node.isFolder()) return;
  node.children.clear();
  node.opaque = true;  // For a folder that may take this name later.
}

// A layer's deletions apply only to those below it, wherever in its tar they stand.
void LayerTree::remove(TreeNode& folder, std::string_view name) {
  TreeNode& node = childOf(folder, name);
  if (!node.inode || node.layer != layer_) return place(node, nullptr);
  hideLower(node);
}

void LayerTree::hideLower(TreeNode& folder) const {
  if (std::exchange(folder.clearedBy, layer_) == layer_) return;
  folder.opaque = true;
  std::erase_if(folder.children, [&](const auto& child) { return child.second->layer != layer_; });
  for (const auto& [name, child] : folder.children) hideLower(*child);
}

void LayerTree::charge(uint64_t entries, uint64_t bytes) {
  if ((entries_ += entries) > limits_.entries) {
    throw Error(Code::InvalidRequest,
                fmt::format("the image has more than the limit of {} entries", limits_.entries));
  }
  if ((bytes_ += bytes) > kMaxMetadataBytes) {
    throw Error(Code::InvalidRequest,
                fmt::format("the image's names and attributes take more than the limit of {} MiB",
                            kMaxMetadataBytes >> 20));
  }
}

}  // namespace sandlot::image
