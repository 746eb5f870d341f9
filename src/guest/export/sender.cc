#include "guest/export/sender.h"

#include <linux/limits.h>
#include <sys/xattr.h>

#include "base/text.h"
#include "guest/files/access.h"
#include "link/export_protocol.h"

namespace sandlot::guest::tree {
namespace {

using link::TreeKind;

// Empty for a socket, which means nothing without its process.
std::optional<TreeKind> kindOf(mode_t mode) {
  if (S_ISREG(mode)) return TreeKind::File;
  if (S_ISDIR(mode)) return TreeKind::Folder;
  if (S_ISLNK(mode)) return TreeKind::Symlink;
  if (S_ISFIFO(mode)) return TreeKind::Fifo;
  if (S_ISCHR(mode)) return TreeKind::CharDevice;
  if (S_ISBLK(mode)) return TreeKind::BlockDevice;
  return std::nullopt;
}

std::map<std::string, std::string> attributesOf(const std::string& file) {
  std::map<std::string, std::string> attributes;
  const ssize_t length = llistxattr(file.c_str(), nullptr, 0);
  if (length <= 0) return attributes;
  std::string names(length, '\0');
  checked(llistxattr(file.c_str(), names.data(), names.size()), "list a file's attributes");
  std::string value(XATTR_SIZE_MAX, '\0');
  for (const std::string_view part : split(names, '\0')) {
    // Layers have no place for access control lists.
    if (part.empty() || part.starts_with("system.")) continue;
    const std::string name(part);
    const ssize_t size = lgetxattr(file.c_str(), name.c_str(), value.data(), value.size());
    if (size >= 0) attributes[name] = value.substr(0, size);
  }
  return attributes;
}

class Sender final : public Producer {
 public:
  explicit Sender(std::function<Listing(const View&)> list) : list_(std::move(list)) {}

  bool produce(std::vector<std::string>& results) override {
    if (list_) listing_ = std::exchange(list_, nullptr)(root_);
    for (size_t size = 0; size < link::kPieceSize && !done();) {
      link::TreePiece piece;
      if (left_ == 0) {
        const auto next = listing_.extract(listing_.begin());
        piece.entry = describe(next.key(), next.mapped());
        if (!piece.entry) continue;
      }
      const std::string bytes = readSome();
      piece.bytes = bytes;
      size += results.emplace_back(link::encode(piece)).size();
    }
    return !done();
  }

 private:
  bool done() const { return left_ == 0 && listing_.empty(); }

  std::string readSome() {
    std::string bytes(std::min<uint64_t>(left_, link::kPieceSize), '\0');
    if (!bytes.empty()) file_.readAt(offset_, bytes);
    offset_ += bytes.size();
    left_ -= bytes.size();
    return bytes;
  }

  // Opens a file for readSome().
  std::optional<link::TreeEntry> describe(const std::string& path, const Listed& listed) {
    link::TreeEntry entry{.path = path.substr(1), .kind = TreeKind::Deleted};
    if (listed.deleted) return entry;
    const std::string& source = listed.source.empty() ? path : listed.source;
    const struct stat status = root_.status(source);
    const auto kind = kindOf(status.st_mode);
    if (!kind) return std::nullopt;
    entry.kind = *kind;
    entry.mode = status.st_mode & ALLPERMS;
    entry.uid = status.st_uid;
    entry.gid = status.st_gid;
    entry.modified = Time(std::chrono::seconds(status.st_mtim.tv_sec));
    entry.device = status.st_rdev;
    entry.replaces = listed.replaces;
    if (kind == TreeKind::File && status.st_nlink > 1) {
      const auto [first, isFirst] = names_.try_emplace({status.st_dev, status.st_ino}, entry.path);
      if (!isFirst) {
        entry.kind = TreeKind::HardLink;
        entry.link = first->second;
        return entry;
      }
    }
    const std::string file = root_.locate(source);
    entry.attributes = attributesOf(file);
    if (kind == TreeKind::Symlink) entry.link = fs::read_symlink(file);
    if (kind == TreeKind::File) {
      file_ = openFile(file, O_RDONLY | O_NOFOLLOW | O_NONBLOCK);
      offset_ = 0;
      left_ = entry.size = status.st_size;
    }
    return entry;
  }

  std::function<Listing(const View&)> list_;
  View root_ = View::ofRoot();
  Listing listing_;
  std::map<std::pair<dev_t, ino_t>, std::string> names_;  // Of files that have several.
  Fd file_;
  uint64_t offset_ = 0;
  uint64_t left_ = 0;
};

}  // namespace

std::unique_ptr<Producer> sendListing(std::function<Listing(const View& root)> list) {
  return std::make_unique<Sender>(std::move(list));
}

}  // namespace sandlot::guest::tree
