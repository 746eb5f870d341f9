#include "cli/copy/local_folder.h"

#include <sys/stat.h>
#include <unistd.h>

#include "base/ids.h"
#include "base/text.h"

namespace sandlot::cli {
namespace {

namespace tar = api::tar;

constexpr int kFolderFlags = O_PATH | O_DIRECTORY | O_CLOEXEC;

// Reading the umask means setting it, so that is done before there is a second thread.
const mode_t kUmask = [] {
  const mode_t mask = umask(0);
  umask(mask);
  return mask;
}();

int checkWrite(int result, const fs::path& path) {
  if (result >= 0) return result;
  const int number = errno;
  throwSystemError("write " + quote(path.string()), number);
}

void setModified(int folder, const char* name, Time modified, const fs::path& path) {
  const auto seconds = std::chrono::floor<std::chrono::seconds>(modified);
  const timespec times[] = {
      {.tv_nsec = UTIME_OMIT},
      {.tv_sec = seconds.time_since_epoch().count(), .tv_nsec = (modified - seconds) / 1ns}};
  checkWrite(utimensat(folder, name, times, AT_SYMLINK_NOFOLLOW), path);
}

Fd openFolder(int above, const fs::path& name, const fs::path& path, int flags) {
  const int descriptor = openat(above, name.c_str(), kFolderFlags | flags);
  const int number = errno;
  if (descriptor >= 0) return Fd(descriptor);
  if (flags != 0 && fs::is_symlink(path)) throw tar::belowSymlink(path.string());
  throwSystemError("open the folder " + quote(path.string()), number);
}

// False if something has that name already.
bool makeFolder(int above, const fs::path& name, const fs::path& path) {
  const int result = mkdirat(above, name.c_str(), ACCESSPERMS);
  return !(result < 0 && errno == EEXIST) && checkWrite(result, path) == 0;
}

// "a", "a/b" and "a/b/c" for "a/b/c".
std::vector<std::string> stepsTo(std::string name) {
  std::vector<std::string> steps;
  for (; !name.empty(); name = tar::parentOf(name)) steps.push_back(name);
  return {steps.rbegin(), steps.rend()};
}

}  // namespace

mode_t safeMode(uint32_t mode) { return mode & ACCESSPERMS & ~kUmask; }

TemporaryName::TemporaryName(Fd folder, fs::path place)
    : folder_(std::move(folder)), place_(std::move(place)), name_(newId(".sandlot-")) {}

// Also after commit(), since renaming a hard link onto its twin leaves both names.
TemporaryName::~TemporaryName() { unlinkat(folder(), name(), 0); }

void TemporaryName::setTime(Time modified) const {
  setModified(folder(), name(), modified, place_);
}

void TemporaryName::commit() const {
  check(renameat(folder(), name(), folder(), place_.filename().c_str()));
}

int TemporaryName::check(int result) const { return checkWrite(result, place_); }

NewFile::NewFile(Fd folder, fs::path place, mode_t mode)
    : TemporaryName(std::move(folder), std::move(place)),
      file_(check(openat(this->folder(), name(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600))) {
  // Some file systems have no modes.
  fchmod(file_.get(), mode);
}

void NewFile::write(std::string_view bytes) const { file_.write(bytes); }

LocalFolder::LocalFolder(fs::path path, bool followLink) : path_(std::move(path)) {
  if (makeFolder(AT_FDCWD, path_, path_)) made_[""];
  root_ = openFolder(AT_FDCWD, path_, path_, followLink ? 0 : O_NOFOLLOW);
}

void LocalFolder::add(const tar::Entry& entry) {
  if (entry.type == tar::Type::Folder) {
    make(entry.name);
    const auto made = made_.find(entry.name);
    if (made != made_.end()) made->second = {safeMode(entry.mode), entry.modified};
    return;
  }
  const TemporaryName link(make(tar::parentOf(entry.name)), path_ / entry.name);
  if (entry.type == tar::Type::Symlink) {
    link.check(symlinkat(entry.link.c_str(), link.folder(), link.name()));
    link.setTime(entry.modified);
  } else {
    const Fd folder = open(tar::parentOf(entry.link));
    const std::string twin = tar::lastPartOf(entry.link);
    link.check(linkat(folder.get(), twin.c_str(), link.folder(), link.name(), 0));
  }
  link.commit();
}

std::unique_ptr<NewFile> LocalFolder::beginFile(const tar::Entry& entry) {
  return std::make_unique<NewFile>(make(tar::parentOf(entry.name)), path_ / entry.name,
                                   safeMode(entry.mode));
}

// From the inside out, since a mode may bar the way.
void LocalFolder::finish() const {
  for (auto made = made_.rbegin(); made != made_.rend(); ++made) {
    const auto& [name, attributes] = *made;
    if (!attributes) continue;
    const Fd folder = open(name);
    setModified(folder.get(), ".", attributes->modified, path_ / name);
    fchmodat(folder.get(), ".", attributes->mode, 0);
  }
}

Fd LocalFolder::open(const std::string& name) const {
  Fd folder = root_.duplicate();
  for (const std::string& step : stepsTo(name)) folder = descend(folder, step);
  return folder;
}

Fd LocalFolder::make(const std::string& name) {
  Fd folder = root_.duplicate();
  for (const std::string& step : stepsTo(name)) {
    const bool known = made_.contains(step);
    if (!known && makeFolder(folder.get(), tar::lastPartOf(step), path_ / step)) made_[step];
    folder = descend(folder, step);
  }
  return folder;
}

Fd LocalFolder::descend(const Fd& folder, const std::string& name) const {
  return openFolder(folder.get(), tar::lastPartOf(name), path_ / name, O_NOFOLLOW);
}

}  // namespace sandlot::cli
