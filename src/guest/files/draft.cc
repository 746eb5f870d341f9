#include "guest/files/draft.h"

#include <sys/xattr.h>
#include <unistd.h>

#include "base/text.h"

namespace sandlot::guest {
namespace {

constexpr int kMaxLinks = 40;
constexpr int kWriteFlags = O_WRONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC;

// The end of a chain of symlinks, which need not exist.
fs::path followLinks(const std::string& start) {
  fs::path path = start;
  for (int links = 0; links < kMaxLinks; ++links) {
    std::error_code notALink;
    const fs::path text = fs::read_symlink(path, notALink);
    if (notALink) return path;
    path = path.parent_path() / text;
  }
  throwFileError("write", start, ELOOP);
}

}  // namespace

Draft::Draft(const Machine& machine, link::WriteRequest request)
    : access_(machine, request.actor),
      options_(std::move(request.options)),
      path_(access_.resolve(request.path)),
      draftId_(toHex(request.upload)) {}

Draft::~Draft() {
  if (committed_ || !file_) return;
  if (!draftName_.empty()) unlinkat(folder_.get(), draftName_.c_str(), 0);
  // What others have appended meanwhile must stay.
  struct stat status{};
  if (options_.append && fstat(file_.get(), &status) == 0 &&
      std::cmp_equal(status.st_size, appendedAt_ + written_)) {
    [[maybe_unused]] const int result = ftruncate(file_.get(), static_cast<off_t>(appendedAt_));
  }
}

void Draft::open() {
  const Credentials credentials = access_.enter();
  if (options_.parents) access_.makeParents(path_);
  target_ = followLinks(path_);
  if (struct statx old{}; statx(AT_FDCWD, target_.c_str(), 0, STATX_BASIC_STATS, &old) == 0) {
    requireRegular(old.stx_mode, "write", path_);
    checkedOn(faccessat(AT_FDCWD, target_.c_str(), W_OK, AT_EACCESS), "write", path_);
    old_ = old;
  } else if (errno != ENOENT) {
    throwFileError("write", path_);
  }
  const bool mounted = old_ && (old_->stx_attributes & STATX_ATTR_MOUNT_ROOT) != 0;
  if (options_.append || mounted || !openBeside()) openInPlace();
}

// False if the old file's folder takes no new one.
bool Draft::openBeside() {
  folder_ = Fd(checkedOn(::open(target_.parent_path().c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC),
                         "write", path_));
  const std::string name = std::string(old_ ? kDraftPrefix : kNewFileDraftPrefix) + draftId_;
  const mode_t mode = old_ || options_.attributes.mode ? 0600 : 0666;
  const int descriptor = openat(folder_.get(), name.c_str(), kWriteFlags | O_CREAT | O_EXCL, mode);
  if (descriptor < 0 && old_ && (errno == EACCES || errno == EPERM || errno == ENOENT))
    return false;
  file_ = Fd(checkedOn(descriptor, "write", path_));
  draftName_ = name;
  if (!old_) access_.giveToUser(target_.parent_path() / name);
  return true;
}

void Draft::openInPlace() {
  const int flags = kWriteFlags | (options_.append ? O_APPEND : O_TRUNC) | (old_ ? 0 : O_CREAT);
  file_ = Fd(checkedOn(::open(target_.c_str(), flags, 0666), "write", path_));
  appendedAt_ = file_.size();
  if (!old_) access_.giveToUser(target_);
}

void Draft::write(std::string_view bytes) {
  if (!file_) open();
  while (!bytes.empty()) {
    const ssize_t count = ::write(file_.get(), bytes.data(), bytes.size());
    if (count <= 0) throwFileError("write", path_, count < 0 ? errno : EIO);
    bytes.remove_prefix(count);
    written_ += count;
  }
}

link::FileEntry Draft::commit() {
  if (!file_) open();
  if (!draftName_.empty()) replace();
  const Credentials credentials = access_.enter();
  if (draftName_.empty()) {
    for (const auto& [key, value] : options_.append ? link::Metadata() : readMetadata(path_)) {
      fremovexattr(file_.get(), (std::string(kMetadataPrefix) + key).c_str());
    }
    setAttributes(options_.attributes.mode);
    committed_ = true;
  }
  file_.close();
  folder_.close();
  return access_.describe(path_);
}

// As root, who alone can keep the old owner. open() has checked the user's rights.
void Draft::replace() {
  std::optional<mode_t> mode = options_.attributes.mode;
  if (old_) {
    checkedOn(fchown(file_.get(), old_->stx_uid, old_->stx_gid), "keep the owner of", path_);
    mode = mode.value_or(old_->stx_mode);
    // The kernel does the same when an ordinary user writes to a file.
    if (access_.restricted()) *mode &= ~(S_ISUID | S_ISGID);
  }
  setAttributes(mode);
  checkedOn(renameat(folder_.get(), draftName_.c_str(), folder_.get(), target_.filename().c_str()),
            "write", path_);
  committed_ = true;
}

void Draft::setAttributes(std::optional<mode_t> mode) const {
  for (const auto& [key, value] : options_.metadata) {
    const std::string name = std::string(kMetadataPrefix) + key;
    checkedOn(fsetxattr(file_.get(), name.c_str(), value.data(), value.size(), 0),
              "store the metadata of", path_);
  }
  if (mode) checkedOn(fchmod(file_.get(), *mode), "set the mode of", path_);
  if (const auto& time = options_.attributes.modified) {
    checkedOn(futimens(file_.get(), modifiedAt(*time).data()), "set the time of", path_);
  }
}

}  // namespace sandlot::guest
