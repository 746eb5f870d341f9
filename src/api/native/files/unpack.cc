// Unpacking a tar into a folder. The agent follows symlinks, so nothing is written before each
// folder above it has proved to be a real one.

#include <sys/stat.h>

#include "api/native/files/pipeline.h"
#include "api/native/files/request.h"
#include "api/tar/reader.h"
#include "base/ids.h"
#include "base/text.h"

namespace sandlot::api::native {
namespace {

constexpr size_t kMaxFolderBytes = 64 << 20;
constexpr size_t kFolderCost = 128;

struct Folder {
  bool existed = false;
  bool gotObstacle = false;  // From this archive. See isObstacle().
  std::optional<link::FileAttributes> attributes;
};

// A write would follow a symlink, and be refused by a read-only file. tar replaces both.
bool isObstacle(const link::FileStatus& status) {
  return status.type == link::FileType::Symlink ||
         (status.type == link::FileType::File && (status.mode & S_IWUSR) == 0);
}

class Unpacker {
 public:
  Unpacker(link::Files files, tar::Reader& reader) : files_(std::move(files)), reader_(reader) {}

  Task<json::object> unpack(const std::string& path) {
    path_ = path;
    const auto failure = co_await attempt(addAll());
    co_await pipeline_.finish();
    if (failure) throw Error(*failure);
    json::object counts;
    counts["files_written"] = fileCount_;
    counts["bytes_written"] = byteCount_;
    co_return counts;
  }

 private:
  Task<> addAll() {
    // A body that is no archive makes no folder.
    auto entry = co_await reader_.next();
    const link::MadeFolder root = co_await files_.makeFolder(path_, true);
    path_ = root.entry.path;
    folders_[""].existed = root.existed;
    while (entry) {
      co_await add(*entry);
      entry = co_await reader_.next();
    }
    // Last and from the inside out, since a write changes a folder's time, and a mode may bar it.
    for (auto folder = folders_.rbegin(); folder != folders_.rend(); ++folder) {
      const auto& [name, state] = *folder;
      if (!state.attributes || (name.empty() && state.existed)) continue;
      co_await schedule(name, finishFolder(name, state));
    }
  }

  Task<> add(const tar::Entry& entry) {
    if (entry.type == tar::Type::Folder) {
      co_await requireFolder(entry.name);
      folders_[entry.name].attributes = {entry.mode, entry.modified};
      co_return;
    }
    const std::string parent = tar::parentOf(entry.name);
    co_await requireFolder(parent);
    ++fileCount_;
    byteCount_ += entry.size;
    Folder& folder = folders_[parent];
    const bool mayMeetObstacle = folder.gotObstacle;
    if (entry.type != tar::Type::File || (entry.mode & S_IWUSR) == 0) folder.gotObstacle = true;
    if (entry.type == tar::Type::Symlink) {
      co_await schedule(entry.name, makeSymlink(entry));
    } else if (entry.type == tar::Type::HardLink) {
      co_await addHardLink(entry);
    } else if (entry.size <= tar::Reader::kPieceSize) {
      std::string bytes = co_await reader_.read();
      co_await schedule(entry.name, makeFile(entry, std::move(bytes), mayMeetObstacle));
    } else {
      co_await pipeline_.finish();
      co_await makeFile(entry, std::nullopt, mayMeetObstacle);
    }
  }

  Task<> schedule(const std::string& name, Task<> step) {
    return pipeline_.add({name}, std::move(step));
  }

  Task<> addHardLink(const tar::Entry& entry) {
    if (!folders_.contains(tar::parentOf(entry.link))) {
      throw Error(Code::InvalidRequest, "the archive's hard link " + quote(entry.name) +
                                            " leads to " + quote(entry.link) +
                                            ", which is in none of the archive's folders");
    }
    return pipeline_.add({entry.name, entry.link},
                         files_.makeHardLink(pathOf(entry.name), pathOf(entry.link), false));
  }

  Task<> requireFolder(const std::string& name) {
    std::vector<std::string> missing;
    for (std::string above = name; !folders_.contains(above); above = tar::parentOf(above)) {
      missing.push_back(above);
    }
    for (; !missing.empty(); missing.pop_back()) {
      const std::string& next = missing.back();
      folderBytes_ += next.size() + kFolderCost;
      if (folderBytes_ > kMaxFolderBytes) {
        throw Error(Code::InvalidRequest, "the archive has too many folders; send it in parts");
      }
      co_await schedule(next, makeFolder(next, folders_[next]));
    }
  }

  Task<> makeFolder(std::string name, Folder& folder) const {
    const link::MadeFolder made = co_await files_.makeFolder(pathOf(name), false);
    if (made.entry.status.type != link::FileType::Folder) throw tar::belowSymlink(name);
    folder.existed = made.existed;
  }

  Task<> finishFolder(std::string name, const Folder& folder) const {
    try {
      co_await files_.setAttributes(pathOf(name), folder.attributes.value());
    } catch (const Error& error) {
      if (!folder.existed || error.code() != Code::Forbidden) throw;
    }
  }

  Task<> makeSymlink(tar::Entry entry) const {
    co_await files_.makeSymlink(pathOf(entry.name), entry.link, false);
    const link::FileAttributes attributes{.modified = entry.modified};
    co_await files_.setAttributes(pathOf(entry.name), attributes);
  }

  Task<bool> hasObstacle(const std::string& path) const {
    try {
      const link::FileEntry present = co_await files_.stat(path);
      co_return isObstacle(present.status);
    } catch (const Error& error) {
      if (error.systemError() != ENOENT) throw;
    }
    co_return false;
  }

  // Without `bytes`, the content is still in the reader.
  Task<> makeFile(tar::Entry entry, std::optional<std::string> bytes, bool mayMeetObstacle) {
    const std::string parent = tar::parentOf(entry.name);
    const std::string path = pathOf(entry.name);
    bool obstructed = false;
    if (mayMeetObstacle || folders_.at(parent).existed) obstructed = co_await hasObstacle(path);
    if (!obstructed) co_return co_await write(path, entry, std::move(bytes));
    const std::string beside = pathOf(parent) + "/" + newId(".sandlot-");
    co_await write(beside, entry, std::move(bytes));
    const auto failure = co_await attempt(move(beside, path));
    if (!failure) co_return;
    co_await files_.remove(beside, false);
    throw Error(*failure);
  }

  Task<> move(std::string from, std::string to) const { co_await files_.rename(from, to, false); }

  Task<> write(const std::string& path, const tar::Entry& entry, std::optional<std::string> bytes) {
    const link::WriteOptions options{.attributes = {entry.mode, entry.modified}};
    const auto writer = files_.write(path, options);
    if (bytes) co_await writer->write(std::move(*bytes));
    while (!bytes) {
      std::string piece = co_await reader_.read();
      if (piece.empty()) break;
      co_await writer->write(std::move(piece));
    }
    co_await writer->commit();
  }

  std::string pathOf(const std::string& name) const { return path_ + "/" + name; }

  link::Files files_;
  tar::Reader& reader_;
  std::string path_;
  std::map<std::string, Folder> folders_;
  size_t folderBytes_ = 0;
  Pipeline pipeline_;
  uint64_t fileCount_ = 0;
  uint64_t byteCount_ = 0;
};

}  // namespace

Task<Reply> uploadFolder(const Call& call) {
  const Place place = placeInQuery(call);
  requirePlainBody(call, "gzip");
  const link::Files files = co_await reachFiles(call, place.user);
  tar::Reader reader(bodyOf(call));
  Unpacker unpacker(files, reader);
  const json::object counts = co_await unpacker.unpack(place.path);
  co_return jsonReply(200, counts);
}

}  // namespace sandlot::api::native
