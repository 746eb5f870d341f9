#pragma once

#include <fcntl.h>

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

#include "base/fd.h"

// Everything here blocks. On the event loop, call it through offload().
namespace sandlot {

namespace fs = std::filesystem;

// Always adds O_CLOEXEC.
Fd openFile(const fs::path& path, int flags = O_RDONLY, mode_t mode = 0600);
// Reads to the end, whatever size the file claims.
std::string readFile(const fs::path& path);
std::optional<std::string> readFileIfPresent(const fs::path& path);
// Writes in place, as files under /proc and /sys need.
void writeFile(const fs::path& path, std::string_view bytes, mode_t mode = 0600);

// Whether a change must outlast a power cut, or only a crash of the server.
enum class Durability { PowerCut, Crash };

// Readers see the old content or the new, never a part.
void replaceFile(const fs::path& path, std::string_view bytes,
                 Durability durability = Durability::PowerCut);
void syncPath(const fs::path& path);
// A rename that outlasts a power cut.
void commitRename(const fs::path& from, const fs::path& to);
// Makes missing parents too. The folder itself is for its owner alone.
void makePrivateFolder(const fs::path& path);
// For clean-up paths, which must not throw.
void removeQuietly(const fs::path& path);

// An exclusive lock, held until the descriptor closes.
Fd lockFile(const fs::path& path);
std::optional<Fd> tryLockFile(const fs::path& path);

}  // namespace sandlot
