#include "guest/files/tree_watch.h"

#include <sys/inotify.h>
#include <sys/ioctl.h>

#include <cstring>

#include "base/text.h"

namespace sandlot::guest {
namespace {

using Kind = link::FileEventKind;

constexpr size_t kMaxFolders = 20'000;
constexpr size_t kMaxEventsAtOnce = 8192;
constexpr size_t kMaxOpenRenames = 64;
constexpr uint32_t kWatchMask = IN_CREATE | IN_MODIFY | IN_ATTRIB | IN_DELETE | IN_MOVE |
                                IN_DELETE_SELF | IN_MOVE_SELF | IN_ONLYDIR | IN_EXCL_UNLINK;

std::optional<Kind> kindOf(uint32_t mask) {
  if ((mask & (IN_CREATE | IN_MOVED_TO)) != 0) return Kind::Created;
  if ((mask & IN_MODIFY) != 0) return Kind::Written;
  if ((mask & (IN_DELETE | IN_DELETE_SELF)) != 0) return Kind::Removed;
  if ((mask & (IN_MOVED_FROM | IN_MOVE_SELF)) != 0) return Kind::Renamed;
  if ((mask & IN_ATTRIB) != 0) return Kind::AttributesChanged;
  return std::nullopt;
}

}  // namespace

TreeWatch::TreeWatch(const Machine& machine, const link::WatchOptions& options, Filter wanted)
    : access_(machine, options.actor),
      root_(access_.resolve(options.path)),
      recursive_(options.recursive),
      withEntries_(options.withEntries),
      wanted_(std::move(wanted)),
      inotify_(checkedOn(inotify_init1(IN_CLOEXEC | IN_NONBLOCK), "watch", root_)) {}

void TreeWatch::arm() {
  const Credentials credentials = access_.enter();
  if (!recursive_) return addFolder("");
  addTree("", false);
}

void TreeWatch::addFolder(const std::string& name) {
  const std::string path = joinPath(root_, name);
  const uint32_t mask = kWatchMask | (name.empty() ? 0 : IN_DONT_FOLLOW);
  const bool full = names_.size() >= kMaxFolders;
  const int watch = full ? -1 : inotify_add_watch(inotify_.get(), path.c_str(), mask);
  if (full || (watch < 0 && errno == ENOSPC)) {
    throw Error(Code::FailedPrecondition,
                quote(root_) + " has too many folders to watch; choose a smaller tree", E2BIG);
  }
  checkedOn(watch, "watch", path);
  names_[watch] = name;
  watches_[name] = watch;
}

// What a new folder gained before it was watched is announced, at the risk of saying it twice.
void TreeWatch::addTree(const std::string& top, bool announce) {
  for (std::vector<std::string> folders{top}; !folders.empty();) {
    const std::string folder = std::move(folders.back());
    folders.pop_back();
    try {
      addFolder(folder);
      for (const FolderItem& item : readFolder(joinPath(root_, folder))) {
        if (!announce && !item.isFolder) continue;
        const std::string name = joinPath(folder, item.name);
        if (wanted_ && !wanted_(name)) continue;
        if (announce) emit(Kind::Created, name);
        if (item.isFolder) folders.push_back(name);
      }
    } catch (const Error& error) {
      // A folder that has gone, or is closed to the user, is no loss.
      const bool tooLarge = error.systemError() == E2BIG;
      if (folder.empty() || (tooLarge && !announce)) throw;
      lost_ = lost_ || tooLarge;
    }
  }
}

void TreeWatch::dropTree(const std::string& top) {
  const auto drop = [&](auto watch) {
    inotify_rm_watch(inotify_.get(), watch->second);
    names_.erase(watch->second);
    return watches_.erase(watch);
  };
  if (const auto watch = watches_.find(top); watch != watches_.end()) drop(watch);
  const std::string prefix = top + "/";
  auto watch = watches_.lower_bound(prefix);
  while (watch != watches_.end() && watch->first.starts_with(prefix)) watch = drop(watch);
}

std::vector<link::FileEvent> TreeWatch::poll() {
  const Credentials credentials = access_.enter();
  int size = 0;
  checked(ioctl(inotify_.get(), FIONREAD, &size), "count file events");
  std::string buffer(size, '\0');
  if (size > 0) buffer.resize(inotify_.read(buffer));
  for (std::string_view rest = buffer; rest.size() >= sizeof(inotify_event);) {
    inotify_event event{};
    std::memcpy(&event, rest.data(), sizeof event);
    const std::string_view padded = rest.substr(sizeof event, event.len);
    handle(event, padded.substr(0, padded.find('\0')));
    rest.remove_prefix(sizeof event + padded.size());
  }
  if (std::exchange(lost_, false)) {
    events_.push_back({.kind = Kind::Overflow, .name = ".", .path = root_});
  }
  return std::exchange(events_, {});
}

void TreeWatch::handle(const inotify_event& event, std::string_view name) {
  if ((event.mask & IN_Q_OVERFLOW) != 0) {
    lost_ = true;
    // New folders may be among what was lost.
    if (recursive_) addTree("", false);
  }
  const auto folder = names_.find(event.wd);
  if (folder == names_.end()) return;
  const std::string path = joinPath(folder->second, name);
  if ((event.mask & IN_IGNORED) != 0) {
    const auto watch = watches_.find(path);
    if (watch != watches_.end() && watch->second == event.wd) watches_.erase(watch);
    names_.erase(folder);
    return;
  }
  if (name.starts_with(kDraftPrefix)) {
    if (uploads_.size() >= kMaxOpenRenames) uploads_.erase(uploads_.begin());
    if (event.cookie != 0) uploads_[event.cookie] = name.starts_with(kNewFileDraftPrefix);
    return;
  }
  const auto upload = uploads_.extract(event.cookie);
  const auto kind = kindOf(event.mask);
  // What happens to a folder below the root is told by its parent.
  if (!kind || (name.empty() && !path.empty()) || (wanted_ && !wanted_(path))) return;
  if (upload && upload.mapped()) {
    emit(Kind::Created, path);
    emit(Kind::AttributesChanged, path);
  }
  emit(upload ? Kind::Written : *kind, path);
  if (!recursive_ || (event.mask & IN_ISDIR) == 0 || name.empty()) return;
  if (kind == Kind::Renamed) dropTree(path);
  if (kind == Kind::Created) addTree(path, true);
}

void TreeWatch::emit(Kind kind, const std::string& name) {
  if (events_.size() == kMaxEventsAtOnce) {
    lost_ = true;
    return;
  }
  link::FileEvent event{
      .kind = kind, .name = name.empty() ? "." : name, .path = joinPath(root_, name)};
  if (withEntries_ && kind != Kind::Removed && kind != Kind::Renamed) {
    event.entry = access_.tryDescribe(event.path);
  }
  events_.push_back(std::move(event));
}

}  // namespace sandlot::guest
