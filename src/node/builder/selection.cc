#include "node/builder/selection.h"

#include <fmt/format.h>
#include <fnmatch.h>

#include <algorithm>
#include <set>

#include "base/crypto.h"
#include "base/text.h"
#include "image/layers/tar_file.h"
#include "node/builder/limits.h"

namespace sandlot::node::build {
namespace {

using link::TreeKind;

constexpr int kMaxLinks = 40;
constexpr size_t kBatchBytes = 1 << 20;

std::string join(const std::string& folder, std::string_view name) {
  return folder.empty() ? std::string(name) : fmt::format("{}/{}", folder, name);
}

// ".." ends at the top.
std::string normalized(const fs::path& path) {
  const std::string text = (fs::path("/") / path).lexically_normal().relative_path();
  return text.ends_with('/') ? text.substr(0, text.size() - 1) : text;
}

// Calls visit(path from the folder, file) for all that is below it.
template <typename Visit>
void forAllBelow(const FileSet& files, const std::string& folder, Visit visit) {
  const std::string prefix = join(folder, "");
  for (auto at = files.lower_bound(prefix); at != files.end() && at->first.starts_with(prefix);
       ++at) {
    visit(at->first.substr(prefix.size()), at->second);
  }
}

// Where a path leads, with the set's top as the root. Empty if that is nowhere.
std::optional<std::string> follow(const FileSet& files, const std::string& path, int links = 0) {
  for (size_t end = 0; end < path.size();) {
    end = std::min(path.find('/', end + 1), path.size());
    const auto found = files.find(path.substr(0, end));
    if (found == files.end() || links > kMaxLinks) return std::nullopt;
    if (found->second.entry.kind != TreeKind::Symlink) continue;
    const fs::path target = fs::path(found->first).parent_path() / found->second.entry.link;
    return follow(files, normalized(target.string() + path.substr(end)), links + 1);
  }
  return path;
}

std::vector<std::string> expandGlob(const FileSet& files, const std::string& pattern,
                                    const std::stop_token& stop) {
  std::vector<std::string> matches{""};
  if (pattern.empty()) return matches;
  for (const std::string_view part : split(pattern, '/')) {
    const std::string wanted(part);
    // Each once, however many links lead to it.
    std::set<std::string> folders;
    for (const std::string& match : std::exchange(matches, {})) {
      if (const auto folder = follow(files, match)) folders.insert(*folder);
    }
    for (const std::string& folder : folders) {
      image::throwIfStopped(stop);
      if (files.contains(join(folder, wanted))) {
        matches.push_back(join(folder, wanted));
      } else if (link::hasWildcards(wanted)) {
        forAllBelow(files, folder, [&](const std::string& name, const SourceFile&) {
          if (fnmatch(wanted.c_str(), name.c_str(), FNM_PATHNAME) != 0) return;
          matches.push_back(join(folder, name));
        });
      }
    }
  }
  return matches;
}

std::string beforeWildcards(const std::string& pattern) {
  const size_t wildcard = pattern.find_first_of("*?[{");
  if (wildcard == std::string::npos) return pattern;
  const size_t slash = pattern.rfind('/', wildcard);
  return slash == std::string::npos ? "" : pattern.substr(0, slash);
}

class Selector {
 public:
  explicit Selector(const Copy& copy) : copy_(copy) {}

  // A folder gives what it holds. Anything else goes by `name`.
  void take(const FileSet& files, const std::string& path, const std::string& name,
            bool keepOwner) {
    if (!path.empty() && files.at(path).entry.kind != TreeKind::Folder) {
      return takeFile(name, files.at(path), keepOwner);
    }
    tookFolder_ = true;
    forAllBelow(files, path, [&](const std::string& below, const SourceFile& file) {
      takeFile(below, file, keepOwner);
    });
  }

  void takeFile(const std::string& name, SourceFile file, bool keepOwner) {
    if (!keepOwner) file.entry.uid = file.entry.gid = 0;
    if (copy_.mode) file.entry.mode = *copy_.mode;
    files_[name] = std::move(file);
    if (files_.size() > kMaxEntries) {
      throw Error(Code::InvalidRequest, fmt::format("it copies more than {} files", kMaxEntries));
    }
  }

  Selection finish() {
    Selection selection{std::move(files_), copy_.target};
    if (tookFolder_ || selection.files.size() > 1) selection.target.single = false;
    return selection;
  }

 private:
  const Copy& copy_;
  FileSet files_;
  bool tookFolder_ = false;
};

[[noreturn]] void throwAbsent(const std::string& source) {
  throw Error(Code::InvalidRequest,
              fmt::format("{} is not among the build's files; check its path and .dockerignore",
                          quote(source)));
}

}  // namespace

std::string Selection::digest() const {
  Sha256 hash;
  const auto add = [&](const std::string& bytes) {
    hash.add(fmt::format("{}:", bytes.size()));
    hash.add(bytes);
  };
  add(link::encode(target));
  for (const auto& [path, file] : files) {
    link::TreeEntry entry = file.entry;
    entry.path = path;
    entry.modified = {};
    add(link::encode(entry) + file.digest + (file.linked ? "+" : "-"));
  }
  return toHex(hash.finish());
}

Selection selectFromContext(const Copy& copy, image::Flavour flavour, const FileSet& context,
                            Spool& spool) {
  Selector selector(copy);
  for (const std::string& source : copy.sources) {
    image::throwIfStopped(spool.stop());
    const std::string pattern = normalized(source);
    if (flavour == image::Flavour::E2b) {
      const std::string path = context.contains(pattern) ? pattern : beforeWildcards(pattern);
      if (!path.empty() && !context.contains(path)) throwAbsent(source);
      selector.take(context, path, fs::path(path).filename(), false);
      continue;
    }
    const auto matches = expandGlob(context, pattern, spool.stop());
    if (matches.empty() && !link::hasWildcards(pattern)) throwAbsent(source);
    for (const std::string& match : matches) {
      image::throwIfStopped(spool.stop());
      const std::string path = follow(context, match).value_or(match);
      const auto inner =
          copy.unpacks && !path.empty() ? spool.addUnpacked(context.at(path)) : std::nullopt;
      if (inner) {
        selector.take(*inner, "", "", true);
      } else {
        selector.take(context, path, fs::path(match).filename(), false);
      }
    }
  }
  return selector.finish();
}

Selection selectFromStage(const Copy& copy, const FileSet& exported) {
  Selector selector(copy);
  for (const auto& [path, file] : exported) {
    if (std::ranges::count(path, '/') == 1)
      selector.take(exported, path, fs::path(path).filename(), true);
  }
  return selector.finish();
}

Selection selectFile(const Copy& copy, const std::string& name, const SourceFile& file) {
  Selector selector(copy);
  const std::string last = fs::path(normalized(name)).filename();
  selector.takeFile(last.empty() ? "file" : last, file, false);
  return selector.finish();
}

std::vector<std::string> SelectionReader::next() {
  std::vector<std::string> pieces;
  for (size_t size = 0; size < kBatchBytes && next_ != end_;) {
    const auto& [path, file] = *next_;
    link::TreePiece piece;
    if (offset_ == 0) piece.entry = entryOf(path, file);
    const bool hasContent = !piece.entry || piece.entry->kind == TreeKind::File;
    const std::string bytes = hasContent ? spool_.read(file, offset_) : "";
    piece.bytes = bytes;
    size += pieces.emplace_back(link::encode(piece)).size();
    offset_ += bytes.size();
    if (hasContent && offset_ < file.entry.size) continue;
    offset_ = 0;
    ++next_;
  }
  return pieces;
}

link::TreeEntry SelectionReader::entryOf(const std::string& path, const SourceFile& file) {
  link::TreeEntry entry = file.entry;
  entry.path = path;
  // Empty files take no room in the spool, so their offsets do not tell them apart.
  if (!file.linked || entry.size == 0) return entry;
  const auto [first, isFirst] = firstNames_.try_emplace(file.offset, path);
  if (isFirst) return entry;
  return {.path = path, .kind = TreeKind::HardLink, .link = first->second};
}

}  // namespace sandlot::node::build
