// From a sandbox to this machine. No local name comes from the guest, except below a LocalFolder.

#include <unistd.h>

#include "api/tar/reader.h"
#include "base/text.h"
#include "cli/copy/local_folder.h"
#include "cli/copy/transfer.h"
#include "cli/output.h"

namespace sandlot::cli {
namespace {

using Store = std::function<void(std::string_view)>;

Task<> begin(Transfer& transfer, std::string route) {
  const auto length = co_await transfer.remote.download(std::move(route), transfer.remotePath);
  if (length) transfer.progress.expect(*length);
}

// `store` may block.
Task<> receive(Transfer& transfer, const Store& store) {
  std::string buffer(kCopyPiece, '\0');
  while (true) {
    const size_t count = co_await transfer.remote.read(buffer);
    if (count == 0) co_return;
    co_await offload([&] { store({buffer.data(), count}); });
    transfer.progress.advance(count);
  }
}

Task<> receiveInto(Transfer& transfer, int descriptor) {
  if (isatty(descriptor) != 0) transfer.progress.hide();
  const Store store = [descriptor](std::string_view bytes) { writeOutput(descriptor, bytes); };
  co_await receive(transfer, store);
}

Task<> toStandardOutput(Transfer& transfer, bool isFolder) {
  if (isFolder && isatty(STDOUT_FILENO) != 0) {
    throw Error(Code::InvalidRequest, "a folder goes to stdout as a tar; pipe or redirect it");
  }
  co_await begin(transfer, isFolder ? "archive" : "files");
  co_await receiveInto(transfer, STDOUT_FILENO);
}

// A symlink that the user names is followed. One inside their folder may be a guest's.
struct Target {
  fs::path path;
  bool named = true;
  fs::file_status status;
};

Target chooseTarget(const Transfer& transfer) {
  const fs::path& given = transfer.localPath;
  const std::string name = nameOfCopy(transfer.remotePath);
  std::error_code missing;
  const fs::file_status status = fs::status(given, missing);
  if (!fs::is_directory(status) || name.empty()) return {given, true, status};
  return {given / name, false, fs::symlink_status(given / name, missing)};
}

std::unique_ptr<NewFile> beginFile(const Target& target, uint32_t sourceMode) {
  fs::path path = fs::absolute(target.path);
  mode_t mode = safeMode(sourceMode);
  if (fs::is_regular_file(target.status)) {
    path = fs::canonical(path);
    if (access(path.c_str(), W_OK) < 0) throwSystemError("write " + quote(path.string()), EACCES);
    mode = static_cast<mode_t>(target.status.permissions() & fs::perms::all);
  }
  return std::make_unique<NewFile>(openFile(path.parent_path(), O_PATH | O_DIRECTORY), path, mode);
}

Task<> toFile(Transfer& transfer, const Target& target, uint32_t mode) {
  if (fs::is_directory(target.status)) {
    throw Error(Code::InvalidRequest,
                quote(target.path.string()) + " is a folder, which a file cannot replace");
  }
  if (!target.path.has_filename()) throw notAFolder(target.path);
  co_await begin(transfer, "files");
  if (target.named && fs::is_other(target.status)) {
    const Fd device = co_await offload([&] { return openFile(target.path, O_WRONLY); });
    co_return co_await receiveInto(transfer, device.get());
  }
  const auto file = co_await offload([&] { return beginFile(target, mode); });
  const Store store = [&file](std::string_view bytes) { file->write(bytes); };
  co_await receive(transfer, store);
  co_await offload([&] { file->commit(); });
}

Task<> extractFile(Transfer& transfer, tar::Reader& reader, LocalFolder& folder,
                   const tar::Entry& entry) {
  std::unique_ptr<NewFile> file;
  uint64_t missing = entry.size;
  do {
    const std::string piece = co_await reader.read();
    missing -= piece.size();
    co_await offload([&] {
      if (!file) file = folder.beginFile(entry);
      file->write(piece);
      if (missing > 0) return;
      file->setTime(entry.modified);
      file->commit();
    });
    transfer.progress.advance(piece.size());
  } while (missing > 0);
}

Task<> toFolder(Transfer& transfer, const Target& target) {
  if (fs::is_regular_file(target.status)) throw notAFolder(target.path);
  co_await begin(transfer, "archive");
  tar::Reader reader([&transfer](std::span<char> buffer) { return transfer.remote.read(buffer); });
  auto entry = co_await reader.next();
  LocalFolder folder = co_await offload([&] { return LocalFolder(target.path, target.named); });
  while (entry) {
    if (entry->type == tar::Type::File) {
      co_await extractFile(transfer, reader, folder, *entry);
    } else {
      co_await offload([&] { folder.add(*entry); });
    }
    entry = co_await reader.next();
  }
  co_await offload([&] { folder.finish(); });
}

}  // namespace

Task<> copyOut(Transfer& transfer) {
  const RemoteStatus source = co_await transfer.remote.stat(transfer.remotePath);
  if (transfer.localPath == kStandardStream) {
    co_return co_await toStandardOutput(transfer, source.isFolder);
  }
  const Target target = co_await offload([&] { return chooseTarget(transfer); });
  if (source.isFolder) {
    co_await toFolder(transfer, target);
  } else {
    co_await toFile(transfer, target, source.mode);
  }
}

}  // namespace sandlot::cli
