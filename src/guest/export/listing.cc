#include "guest/export/listing.h"

#include <fnmatch.h>
#include <sys/xattr.h>

#include <set>

#include "base/text.h"
#include "guest/files/access.h"
#include "link/export_protocol.h"

namespace sandlot::guest::tree {
namespace {

constexpr size_t kMatchNumberWidth = 8;

int64_t nanoseconds(const statx_timestamp& time) {
  return time.tv_sec * 1'000'000'000 + time.tv_nsec;
}

// A renamed folder still has its content in a lower layer, under the old name.
void addContentOfReplaced(const View& root, Listing& changes) {
  std::vector<std::string> replaced;
  for (const auto& [path, listed] : changes) {
    if (listed.replaces) replaced.push_back(path);
  }
  for (const std::string& folder : replaced) {
    root.walk(folder, [&](const std::string& path, const struct stat&) { changes[path]; });
  }
}

// A file's names stay one file only if they are sent together.
void addOtherNames(const View& root, Listing& changes) {
  std::map<std::pair<dev_t, ino_t>, nlink_t> missing;
  for (const auto& [path, listed] : changes) {
    if (listed.deleted) continue;
    const struct stat status = root.status(path);
    if (S_ISDIR(status.st_mode) || status.st_nlink < 2) continue;
    const auto count = missing.try_emplace({status.st_dev, status.st_ino}, status.st_nlink).first;
    if (--count->second == 0) missing.erase(count);
  }
  if (missing.empty()) return;
  root.walk("", [&](const std::string& path, const struct stat& status) {
    if (!S_ISDIR(status.st_mode) && missing.contains({status.st_dev, status.st_ino})) changes[path];
  });
}

void addParents(Listing& changes) {
  // A parent sorts first, so it is still to come.
  for (auto at = changes.end(); at != changes.begin();) {
    const std::string& path = (--at)->first;
    if (const size_t slash = path.rfind('/'); slash > 0) changes[path.substr(0, slash)];
  }
}

std::vector<fs::path> expandGlob(const std::string& pattern) {
  std::vector<fs::path> matches{"/"};
  for (const std::string_view part : split(pattern, '/')) {
    if (part.empty() || part == ".") continue;
    const std::string name(part);
    std::set<fs::path> next;
    for (const fs::path& folder : matches) {
      std::error_code absent;
      if (!link::hasWildcards(name)) {
        if (fs::exists(fs::symlink_status(folder / name, absent))) next.insert(folder / name);
        continue;
      }
      for (const auto& item : fs::directory_iterator(folder, absent)) {
        if (fnmatch(name.c_str(), item.path().filename().c_str(), 0) == 0) next.insert(item);
      }
    }
    matches.assign(next.begin(), next.end());
  }
  if (matches.empty() && !link::hasWildcards(pattern)) throwFileError("copy", pattern, ENOENT);
  return matches;
}

// A link that leads nowhere stands for itself.
std::string followLinks(const fs::path& path) {
  std::error_code dangling;
  const fs::path target = fs::canonical(path, dangling);
  if (dangling) return fs::canonical(path.parent_path()) / path.filename();
  return target == "/" ? "/." : target.string();
}

}  // namespace

UpperFolder::Seen UpperFolder::look(const std::string& path) const {
  struct statx status{};
  checkedOn(statx(AT_FDCWD, upper_.locate(path).c_str(), AT_SYMLINK_NOFOLLOW,
                  STATX_BASIC_STATS | STATX_BTIME, &status),
            "read", path);
  return {.inode = status.stx_ino,
          .born = nanoseconds(status.stx_btime),
          .changed = nanoseconds(status.stx_ctime),
          .folder = S_ISDIR(status.stx_mode),
          .whiteout =
              S_ISCHR(status.stx_mode) && status.stx_rdev_major == 0 && status.stx_rdev_minor == 0};
}

bool UpperFolder::hidesLower(const std::string& folder) const {
  const auto has = [&](const char* name) {
    return lgetxattr(upper_.locate(folder).c_str(), name, nullptr, 0) >= 0;
  };
  return has("trusted.overlay.opaque") || has("trusted.overlay.redirect");
}

void UpperFolder::compare(const std::string& folder, Seen& seen, Listing& changes) const {
  auto before = std::exchange(seen.children, {});
  for (const std::string& path : upper_.children(folder)) {
    Seen& now = seen.children[path] = look(path);
    auto old = before.extract(path);
    if (now.whiteout) {
      if (!old || !old.mapped().whiteout) changes[path].deleted = true;
      continue;
    }
    const bool same = old && old.mapped().inode == now.inode && old.mapped().born == now.born;
    if (!same || old.mapped().changed != now.changed) {
      changes[path].replaces = now.folder && !same && (old || hidesLower(path));
    }
    if (same) now.children = std::move(old.mapped().children);
    if (now.folder) compare(path, now, changes);
  }
  for (const auto& [path, old] : before) changes[path].deleted = true;
}

Listing UpperFolder::takeChanges(const View& root) {
  Listing changes;
  compare("", top_, changes);
  addContentOfReplaced(root, changes);
  addOtherNames(root, changes);
  addParents(changes);
  return changes;
}

Listing listEverything(const View& root) {
  Listing listing;
  root.walk("", [&](const std::string& path, const struct stat&) { listing[path]; });
  return listing;
}

Listing listMatches(const View& root, const std::vector<std::string>& patterns) {
  Listing listing;
  size_t count = 0;
  for (const std::string& pattern : patterns) {
    for (const fs::path& match : expandGlob(pattern)) {
      const std::string number = std::to_string(++count);
      const std::string source = followLinks(match);
      const bool isFolder = S_ISDIR(root.status(source).st_mode);
      const std::string name = "/" + std::string(kMatchNumberWidth - number.size(), '0') + number +
                               "/" + (isFolder ? "folder" : match.filename().string());
      listing[name].source = source;
      if (!isFolder) continue;
      root.walk(source, [&](const std::string& path, const struct stat&) {
        listing[name + path.substr(source.size())].source = path;
      });
    }
  }
  return listing;
}

}  // namespace sandlot::guest::tree
