#include <archive_entry.h>
#include <fmt/format.h>

#include <algorithm>
#include <climits>

#include "base/text.h"
#include "image/layers/flatten.h"
#include "image/layers/tar_file.h"

namespace sandlot::image {
namespace {

constexpr size_t kMaxAttributeBytes = 64 << 10;

// squashfs holds these three families. overlayfs' own would let an image steer the guest's mount.
bool isKept(std::string_view name) {
  return !name.starts_with("trusted.overlay.") &&
         (name.starts_with("user.") || name.starts_with("trusted.") ||
          name.starts_with("security."));
}

[[noreturn]] void refuse(archive_entry* entry, std::string_view reason) {
  throw Error(Code::InvalidRequest,
              fmt::format("the entry {} {}", quote(archive_entry_pathname(entry)), reason));
}

std::map<std::string, std::string> attributesOf(archive_entry* entry) {
  std::map<std::string, std::string> attributes;
  const char* name = nullptr;
  const void* value = nullptr;
  size_t size = 0;
  archive_entry_xattr_reset(entry);
  while (archive_entry_xattr_next(entry, &name, &value, &size) == 0) {
    if (!isKept(name)) continue;
    if (size > kMaxAttributeBytes || std::string_view(name).size() > NAME_MAX) {
      refuse(entry, "has an attribute that is larger than Linux allows");
    }
    attributes[name] = std::string(static_cast<const char*>(value), size);
  }
  return attributes;
}

uint32_t ownerOf(archive_entry* entry, int64_t id) {
  if (id < 0 || id > UINT32_MAX) refuse(entry, "has an owner or a group beyond 32 bits");
  return static_cast<uint32_t>(id);
}

Inode inodeOf(archive_entry* entry, TarPlace origin) {
  Inode inode{.mode = archive_entry_mode(entry) & (S_IFMT | ALLPERMS),
              .uid = ownerOf(entry, archive_entry_uid(entry)),
              .gid = ownerOf(entry, archive_entry_gid(entry)),
              .modified = std::clamp<int64_t>(archive_entry_mtime(entry), 0, UINT32_MAX),
              .attributes = attributesOf(entry),
              .origin = origin};
  switch (inode.mode & S_IFMT) {
    case S_IFREG: inode.size = archive_entry_size(entry); break;
    case S_IFCHR:
    case S_IFBLK: inode.device = archive_entry_rdev(entry); break;
    case S_IFDIR:
    case S_IFIFO: break;
    case S_IFLNK:
      if (const char* link = archive_entry_symlink(entry)) inode.link = link;
      if (inode.link.empty() || inode.link.size() >= PATH_MAX) {
        refuse(entry, "is a symlink whose target is empty or longer than 4095 bytes");
      }
      break;
    default: refuse(entry, "is of an unknown type");
  }
  return inode;
}

// Returns the layer's size unpacked, which may be at most `room`.
uint64_t scanLayer(const fs::path& path, size_t layer, uint64_t room, const MergeOptions& options,
                   LayerTree& tree) {
  TarFile tar(path, options.stop);
  tree.beginLayer(layer);
  uint64_t content = 0;
  for (size_t index = 0; archive_entry* entry = tar.next(); ++index) {
    // Sparse files are larger than their place in the tar, and headers count too.
    content += archive_entry_size(entry);
    if (std::max(content, tar.position()) > room) {
      throw Error(Code::InvalidRequest,
                  fmt::format("the image unpacks to more than the limit of {} MiB",
                              options.limits.unpackedBytes >> 20));
    }
    if (const char* target = archive_entry_hardlink(entry)) {
      tree.addHardLink(archive_entry_pathname(entry), target);
    } else {
      tree.add(archive_entry_pathname(entry), inodeOf(entry, {layer, index}));
    }
  }
  return std::min(room, std::max(content, tar.position()));
}

}  // namespace

void scanLayers(const std::vector<fs::path>& tars, const MergeOptions& options, LayerTree& tree) {
  uint64_t room = options.limits.unpackedBytes;
  for (size_t layer = 0; layer < tars.size(); ++layer) {
    try {
      room -= scanLayer(tars[layer], layer, room, options, tree);
    } catch (const Error& error) {
      if (error.code() != Code::InvalidRequest) throw;
      throw Error(error.code(), fmt::format("layer {} of {} is refused: {}", layer + 1, tars.size(),
                                            error.what()));
    }
  }
  if (options.role == LayerRole::Upper && tree.root().opaque) {
    throw Error(Code::InvalidRequest, "a layer that lies above others cannot hide all of them");
  }
}

}  // namespace sandlot::image
