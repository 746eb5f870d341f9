#include "base/files.h"

#include <sys/file.h>
#include <unistd.h>

#include "base/error.h"

namespace sandlot {

Fd openFile(const fs::path& path, int flags, mode_t mode) {
  const std::string action = "open " + path.string();
  return Fd(checked(::open(path.c_str(), flags | O_CLOEXEC, mode), action));
}

std::string readFile(const fs::path& path) { return openFile(path).readToEnd(); }

std::optional<std::string> readFileIfPresent(const fs::path& path) {
  try {
    return readFile(path);
  } catch (const Error& error) {
    if (error.systemError() == ENOENT || error.systemError() == ESRCH) return std::nullopt;
    throw;
  }
}

void writeFile(const fs::path& path, std::string_view bytes, mode_t mode) {
  const Fd file = openFile(path, O_WRONLY | O_CREAT | O_TRUNC, mode);
  try {
    file.write(bytes);
  } catch (const Error& error) {
    throwSystemError("write " + path.string(), error.systemError());
  }
}

void replaceFile(const fs::path& path, std::string_view bytes, Durability durability) {
  const fs::path draft = path.string() + ".new";
  writeFile(draft, bytes);
  if (durability == Durability::Crash) return fs::rename(draft, path);
  syncPath(draft);
  commitRename(draft, path);
}

void syncPath(const fs::path& path) { openFile(path).sync(); }

void commitRename(const fs::path& from, const fs::path& to) {
  fs::rename(from, to);
  syncPath(fs::absolute(to).parent_path());
}

void makePrivateFolder(const fs::path& path) {
  if (fs::create_directories(path)) fs::permissions(path, fs::perms::owner_all);
}

void removeQuietly(const fs::path& path) {
  std::error_code ignored;
  fs::remove_all(path, ignored);
}

Fd lockFile(const fs::path& path) {
  Fd file = openFile(path, O_RDWR | O_CREAT);
  checked(TEMP_FAILURE_RETRY(flock(file.get(), LOCK_EX)), "lock a file");
  return file;
}

std::optional<Fd> tryLockFile(const fs::path& path) {
  Fd file = openFile(path, O_RDWR | O_CREAT);
  if (flock(file.get(), LOCK_EX | LOCK_NB) == 0) return file;
  if (errno != EWOULDBLOCK) throwSystemError("lock a file");
  return std::nullopt;
}

}  // namespace sandlot
