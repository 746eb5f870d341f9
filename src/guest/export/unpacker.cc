#include "guest/export/unpacker.h"

#include <sys/xattr.h>
#include <unistd.h>

#include "guest/files/access.h"

namespace sandlot::guest::tree {

using link::TreeKind;

Unpacker::Unpacker(const link::ImportRequest& request) : keepsFolders_(request.keepsFolders) {
  const Accounts accounts = Accounts::read();
  if (request.owner) owner_ = accounts.find(*request.owner);
  destination_ = request.destination.starts_with('/')
                     ? request.destination
                     : resolvePath(request.destination, accounts.find(request.user));
  renames_ = request.single && !isFolder(destination_);
  makeFolders(renames_ ? fs::path(destination_).parent_path().string() : destination_);
}

void Unpacker::take(const link::TreePiece& piece) {
  if (piece.entry) {
    entry_ = *piece.entry;
    entry_.path = placeOf(entry_.path);
    begin();
  }
  if (!file_) return;
  file_.write(piece.bytes);
  left_ -= piece.bytes.size();
  if (left_ > 0) return;
  file_.close();
  finish();
}

std::string Unpacker::placeOf(const std::string& name) const {
  return renames_ ? destination_ : joinPath(destination_, name);
}

// A link to a folder counts, as /lib does where it leads to /usr/lib.
bool Unpacker::isFolder(const std::string& path) const {
  std::error_code absent;
  return fs::is_directory(root_.locate(path), absent);
}

void Unpacker::makeFolders(const std::string& path) const {
  if (isFolder(path)) return;
  makeFolders(fs::path(path).parent_path());
  if (isFolder(path)) return;
  const std::string folder = root_.locate(path);
  if (mkdir(folder.c_str(), 0755) < 0) {
    throwFileError("make the folder", path, errno == EEXIST ? ENOTDIR : errno);
  }
  if (owner_) checkedOn(chown(folder.c_str(), owner_->uid, owner_->gid), "hand over", path);
}

void Unpacker::begin() {
  if (entry_.kind == TreeKind::Folder && isFolder(entry_.path)) {
    if (!keepsFolders_ && S_ISDIR(root_.status(entry_.path).st_mode)) finish();
    return;
  }
  // A file that something is mounted on, as on /etc/hosts, is written in place.
  if (unlink(root_.locate(entry_.path).c_str()) < 0 && errno != ENOENT && errno != EBUSY) {
    throwFileError("replace", entry_.path);
  }
  create();
  if (entry_.kind != TreeKind::File && entry_.kind != TreeKind::HardLink) finish();
}

void Unpacker::create() {
  const std::string file = root_.locate(entry_.path);
  const auto made = [&](int result) { return checkedOn(result, "make", entry_.path); };
  switch (entry_.kind) {
    case TreeKind::File:
      file_ =
          Fd(made(open(file.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0600)));
      left_ = entry_.size;
      break;
    case TreeKind::Folder: made(mkdir(file.c_str(), 0700)); break;
    case TreeKind::Symlink: made(symlink(entry_.link.c_str(), file.c_str())); break;
    case TreeKind::HardLink:
      made(::link(root_.locate(placeOf(entry_.link)).c_str(), file.c_str()));
      break;
    case TreeKind::Fifo: made(mkfifo(file.c_str(), 0600)); break;
    case TreeKind::CharDevice: made(mknod(file.c_str(), S_IFCHR, entry_.device)); break;
    case TreeKind::BlockDevice: made(mknod(file.c_str(), S_IFBLK, entry_.device)); break;
    case TreeKind::Deleted: break;
  }
}

// The owner comes first, since a new one clears setuid bits and capabilities.
void Unpacker::finish() {
  const std::string file = root_.locate(entry_.path);
  const auto set = [&](int result) { checkedOn(result, "set the attributes of", entry_.path); };
  set(lchown(file.c_str(), owner_ ? owner_->uid : entry_.uid, owner_ ? owner_->gid : entry_.gid));
  if (entry_.kind != TreeKind::Symlink) set(chmod(file.c_str(), entry_.mode));
  for (const auto& [name, value] : entry_.attributes) {
    // Archives from other systems bring attributes that Linux does not take.
    lsetxattr(file.c_str(), name.c_str(), value.data(), value.size(), 0);
  }
  set(utimensat(AT_FDCWD, file.c_str(), modifiedAt(entry_.modified).data(), AT_SYMLINK_NOFOLLOW));
}

}  // namespace sandlot::guest::tree
