#pragma once

#include <optional>
#include <string>

#include "base/files.h"

// How commands on this host find the server that runs on a data folder. Everything blocks.
namespace sandlot::cli {

inline constexpr std::string_view kDatabaseFileName = "sandlot.db";

struct ServerAddress {
  std::string url;      // "http://127.0.0.1:8080"
  std::string dataUrl;  // "http://127.0.0.1:8090"
  std::string apiKey;
  std::string e2bApiKey;
  std::string domain;  // "sandlot.localhost:8090"
  // What clients on other hosts use in place of those URLs, which they may equal.
  std::string publicUrl;
  std::string publicDataUrl;
};

// Empty if none runs there.
std::optional<ServerAddress> findServer(const fs::path& dataDir);

// Makes the folder this process's for as long as the descriptor is open. Code::Conflict if another
// server has it.
Fd claimDataFolder(const fs::path& dataDir);
// Refuses a folder that the other kind of server has used, and marks one as a fleet's.
void requireFolderKind(const fs::path& dataDir, bool isFleet);
// Fills in the administrator's keys. The folder's first start makes them.
void loadAdminKeys(const fs::path& dataDir, ServerAddress& address);
void saveAdminKeys(const fs::path& dataDir, const ServerAddress& address);
void announceServer(const fs::path& dataDir, const ServerAddress& address);

}  // namespace sandlot::cli
