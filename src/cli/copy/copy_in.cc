// From this machine into a sandbox.

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "api/tar/writer.h"
#include "base/text.h"
#include "cli/copy/transfer.h"
#include "cli/output.h"

namespace sandlot::cli {
namespace {

using Fetch = std::function<size_t(std::span<char>)>;

struct stat statusOf(const fs::path& path, int flags) {
  struct stat status{};
  const int number = fstatat(AT_FDCWD, path.c_str(), &status, flags) < 0 ? errno : 0;
  if (number != 0) throwSystemError("read " + quote(path.string()), number);
  return status;
}

// All that a folder holds, so that a mistake shows before anything is sent.
class Survey {
 public:
  explicit Survey(fs::path root) : root_(std::move(root)) { add("", statusOf(root_, 0)); }

  const std::vector<tar::Entry>& entries() const { return entries_; }

 private:
  void add(const std::string& name, const struct stat& status) {
    tar::Entry entry{.name = name,
                     .mode = status.st_mode & ALLPERMS,
                     .modified = Time(1s * status.st_mtim.tv_sec)};
    if (S_ISDIR(status.st_mode)) {
      entry.type = tar::Type::Folder;
    } else if (S_ISLNK(status.st_mode)) {
      entry.type = tar::Type::Symlink;
      entry.link = fs::read_symlink(root_ / name);
    } else if (!S_ISREG(status.st_mode)) {
      return complain("leaving out " + quote((root_ / name).string()) +
                      ": it is a device, FIFO or socket");
    } else if (const std::string first = firstNameOf(name, status); first != name) {
      entry.type = tar::Type::HardLink;
      entry.link = first;
    } else {
      entry.size = status.st_size;
    }
    entries_.push_back(std::move(entry));
    if (S_ISDIR(status.st_mode)) addChildren(name);
  }

  void addChildren(const fs::path& folder) {
    std::vector<fs::path> names;
    std::error_code error;
    for (const auto& child : fs::directory_iterator(root_ / folder, error)) {
      names.push_back(folder / child.path().filename());
    }
    if (error) throwSystemError("list " + quote((root_ / folder).string()), error.value());
    std::ranges::sort(names);
    for (const fs::path& name : names) add(name, statusOf(root_ / name, AT_SYMLINK_NOFOLLOW));
  }

  std::string firstNameOf(const std::string& name, const struct stat& status) {
    if (status.st_nlink < 2) return name;
    return firstNames_.try_emplace({status.st_dev, status.st_ino}, name).first->second;
  }

  fs::path root_;
  std::vector<tar::Entry> entries_;
  std::map<std::pair<dev_t, ino_t>, std::string> firstNames_;
};

Task<> packFile(Transfer& transfer, tar::Writer& writer, const tar::Entry& entry) {
  Fd file;
  std::string buffer(std::min<uint64_t>(entry.size, kCopyPiece), '\0');
  while (writer.missing() > 0) {
    const size_t count = co_await offload([&] {
      if (!file) file = openFile(transfer.localPath / entry.name, O_RDONLY | O_NOFOLLOW);
      return file.read(buffer);
    });
    if (count == 0) co_return;
    co_await writer.write(std::string_view(buffer).substr(0, count));
    transfer.progress.advance(count);
  }
}

Task<> sendFolder(Transfer& transfer, std::string target) {
  const Survey survey = co_await offload([&] { return Survey(transfer.localPath); });
  uint64_t total = 0;
  for (const tar::Entry& entry : survey.entries()) total += entry.size;
  transfer.progress.expect(total);
  co_await transfer.remote.upload("archive", std::move(target), std::nullopt);
  tar::Writer writer([&transfer](std::string_view bytes) { return transfer.remote.write(bytes); });
  for (const tar::Entry& entry : survey.entries()) {
    co_await writer.add(entry);
    co_await packFile(transfer, writer, entry);
  }
  co_await writer.finish();
  co_await transfer.remote.commit();
}

// `fetch` may block.
Task<> sendAll(Transfer& transfer, const Fetch& fetch) {
  std::string buffer(kCopyPiece, '\0');
  while (true) {
    const size_t count = co_await offload([&] { return fetch(buffer); });
    if (count == 0) break;
    co_await transfer.remote.write(std::string_view(buffer).substr(0, count));
    transfer.progress.advance(count);
  }
  co_await transfer.remote.commit();
}

Task<> sendFile(Transfer& transfer, std::string target, const struct stat& source, bool isNew) {
  const Fd file = co_await offload([&] { return openFile(transfer.localPath); });
  std::optional<uint32_t> mode;
  if (isNew && S_ISREG(source.st_mode)) mode = source.st_mode & ACCESSPERMS;
  if (source.st_size > 0) transfer.progress.expect(source.st_size);
  co_await transfer.remote.upload("files", std::move(target), mode);
  const Fetch fetch = [&file](std::span<char> buffer) { return file.read(buffer); };
  co_await sendAll(transfer, fetch);
}

Task<> sendStandardInput(Transfer& transfer, bool asArchive) {
  if (isatty(STDIN_FILENO) != 0) transfer.progress.hide();
  co_await transfer.remote.upload(asArchive ? "archive" : "files", transfer.remotePath,
                                  std::nullopt);
  const Fetch fetch = readInput;
  co_await sendAll(transfer, fetch);
}

}  // namespace

Task<> copyIn(Transfer& transfer) {
  std::string target = transfer.remotePath;
  auto present = co_await transfer.remote.find(target);
  const bool intoFolder = present && present->isFolder;
  const bool fromInput = transfer.localPath == kStandardStream;
  struct stat source{};
  if (!fromInput) source = co_await offload([&] { return statusOf(transfer.localPath, 0); });
  const bool isFolder = S_ISDIR(source.st_mode);
  if (!intoFolder && !isFolder && (target.ends_with('/') || nameOfCopy(target).empty())) {
    throw notAFolder(target);
  }
  if (fromInput) co_return co_await sendStandardInput(transfer, intoFolder);
  if (intoFolder) {
    target += "/" + nameOfCopy(transfer.localPath.string());
    present = co_await transfer.remote.find(target);
  }
  if (!isFolder) co_return co_await sendFile(transfer, target, source, !present);
  if (present && !present->isFolder) throw notAFolder(target);
  co_await sendFolder(transfer, target);
}

}  // namespace sandlot::cli
