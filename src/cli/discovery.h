#pragma once

#include <optional>
#include <string>

#include "base/files.h"

// How commands on this host find the server that runs on a data folder. Everything blocks.
namespace sandlot::cli {

struct ServerAddress {
  std::string url;      // "http://127.0.0.1:8080"
  std::string dataUrl;  // "http://127.0.0.1:8090"
  std::string apiKey;
  std::string e2bApiKey;
  std::string domain;  // "sandlot.localhost:8090"
};

// Empty if none runs there.
std::optional<ServerAddress> findServer(const fs::path& dataDir);

// Makes the folder this process's for as long as the descriptor is open. Code::Conflict if another
// server has it.
Fd claimDataFolder(const fs::path& dataDir);
// Fills in the administrator's keys. The folder's first start makes them.
void loadAdminKeys(const fs::path& dataDir, ServerAddress& address);
void announceServer(const fs::path& dataDir, const ServerAddress& address);

}  // namespace sandlot::cli
